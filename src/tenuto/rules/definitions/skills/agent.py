"""A skill as an agent: its body instructs, and its other files become tools."""

from pathlib import PurePosixPath

from tenuto.model.agents import as_tool_name
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError, located
from tenuto.model.skill_md import Document, read_document, sections_of
from tenuto.model.skills import Script, SkillConfig
from tenuto.model.wire import convert
from tenuto.rules.definitions.fields import unused_fields, warn_of

# The SDK's worker knows these two as well.
_LONGEST_WHOLE_BODY = 50_000
_SECTION = "skill_section:"

_SCRIPT_SUFFIXES = ("", ".py", ".sh", ".bash", ".zsh", ".js", ".mjs", ".cjs", ".ts", ".rb")
_PARAMETERS = "\n\n[Skill Parameters]\n"


def translate(raw_config: Json) -> tuple[Json, list[str]]:
    return _translate(raw_config, "", [])


def refuse_cycle(name: str, callers: list[str]) -> None:
    if name in callers:
        raise InvalidError(f"Skills refer to each other in a cycle: {', '.join([*callers, name])}")


def _translate(raw_config: Json, callers_model: str, callers: list[str]) -> tuple[Json, list[str]]:
    skill = convert(raw_config, SkillConfig)
    document = read_document(skill.skill_md)
    name, model = document.name, skill.model or callers_model
    refuse_cycle(name, callers)
    unused = unused_fields(raw_config, SkillConfig)
    unused += [f"skillMd.{field}" for field in document.unused]
    unused += [f"agentModels.{key}" for key in skill.agent_models if key not in skill.agent_files]
    warnings = warn_of(unused)

    instructions, sections = _instructions(skill, document)
    tools = [_own_agent(name, key, skill, model) for key in skill.agent_files]
    for key, script in skill.scripts.items():
        worker = f"{name}__{key}"  # the SDK polls under this name, so it cannot be changed
        if _is_program(script) and worker == as_tool_name(worker):
            tools.append(_script(name, key, script.filename))
        else:
            cause = "its name is not fit for a tool" if _is_program(script) else "it is no script"
            warnings.append(f"scripts/{script.filename or key} is not offered as a tool: {cause}")
    tools += _reader(name, skill, sections)
    for key, other in skill.cross_skill_refs.items():
        with located(f"The skill '{key}'"):
            child, own = _translate(other, model, [*callers, name])
        tools.append(_agent_tool(child, child["description"] or f"Use the {key} skill."))
        warnings += [f"The skill '{key}': {warning}" for warning in own]
    config = {"name": name, "description": document.description, "model": model}
    return config | {"instructions": instructions, "tools": tools}, warnings


def _instructions(skill: SkillConfig, document: Document) -> tuple[str, dict[str, str]]:
    """The system prompt, and by path the sections that were left out of it."""
    body = document.body
    if skill.params and _PARAMETERS in body:  # the SDK has appended them already
        body = body.rpartition(_PARAMETERS)[0].strip()
    sections: dict[str, str] = {}
    if len(body) > _LONGEST_WHOLE_BODY:
        body, by_slug = sections_of(body)
        sections = {_SECTION + slug: text for slug, text in by_slug.items()}
    if sections:
        body += f"\n\nRead the sections that you need with {_reader_name(document.name)}:"
        for path, text in sections.items():
            body += f"\n- {path}: {text.splitlines()[0].removeprefix('## ')}"
    if params := document.defaults | skill.default_params | skill.params:
        body += _PARAMETERS + "\n".join(f"{key}: {as_text(value)}" for key, value in params.items())
    return body, sections


def _own_agent(name: str, key: str, skill: SkillConfig, model: str) -> Json:
    child = {
        "name": f"{name}__{key}",
        "model": skill.agent_models.get(key) or model,
        "instructions": skill.agent_files[key],
    }
    return _agent_tool(child, f"Ask the {key} agent of the {name} skill.")


def _agent_tool(child: Json, description: str) -> Json:
    return {
        "name": as_tool_name(child["name"]),
        "description": description,
        "toolType": "agent_tool",
        "inputSchema": _takes("request", {"description": "The task, with all that it needs."}),
        "config": {"agentConfig": child},
    }


def _is_program(script: Script) -> bool:
    """The SDK lists every file in `scripts`, and says "bash" of those that it does not know."""
    suffix = PurePosixPath(script.filename).suffix.lower()
    return suffix in _SCRIPT_SUFFIXES or script.language not in ("", "bash")


def _script(name: str, key: str, filename: str) -> Json:
    arguments = {"description": "The script's arguments, as in a shell, without its name."}
    return _worker({
        "name": f"{name}__{key}",
        "description": f"Run the script {filename or key} of the {name} skill.",
        "inputSchema": _takes("command", arguments) | {"required": []},
    })  # fmt: skip


def _reader(name: str, skill: SkillConfig, sections: dict[str, str]) -> list[Json]:
    texts = skill.resource_texts | sections
    files = [path for path in skill.resource_files if not path.startswith(_SECTION)]
    paths = list(dict.fromkeys([*files, *texts]))
    if not paths:
        return []
    tool = {
        "name": _reader_name(name),
        "description": f"Read a file of the {name} skill.",
        "inputSchema": _takes("path", {"enum": paths}),
    }
    if len(paths) > len(texts):
        return [_worker(tool)]
    return [tool | {"toolType": "files", "config": {"texts": texts}}]


def _reader_name(name: str) -> str:
    return f"{name}__read_skill_file"


def _worker(tool: Json) -> Json:
    """The SDK polls for a skill's workers in the run's domain, if it has one."""
    return tool | {"stateful": True}


def _takes(argument: str, schema: Json) -> Json:
    properties = {argument: {"type": "string"} | schema}
    return {"type": "object", "properties": properties, "required": [argument]}
