"""Users' files: definitions and inputs, in JSON or YAML."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenuto.model.codec import Json, parse
from tenuto.model.definitions import TaskDef, WorkflowDef
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import convert
from tenuto.model.yaml_files import parse_yaml

if TYPE_CHECKING:
    from tenuto.loader import Declared

_AGENT_FIELDS = {"agentConfig", "model", "instructions", "agents", "tools"}
_TASK_FIELDS = {*TaskDef.__struct_encode_fields__} - {*WorkflowDef.__struct_encode_fields__}


class Kind(StrEnum):
    """In the order in which they are deployed: each may be needed as soon as the next is stored."""

    TASK = "task"
    AGENT = "agent"
    WORKFLOW = "workflow"


@dataclass(frozen=True)
class Definition:
    where: str
    kind: Kind
    source: Json

    @property
    def title(self) -> str:
        return f"{self.kind} {self.source.get('name')}"


def read_object(path: Path) -> Json:
    with located(str(path)):
        documents = _documents(path)
        if len(documents) > 1:
            raise InvalidError(f"Expected one YAML document, found {len(documents)}")
        document: Json = convert(documents[0], Json)
    return document


def is_module(path: Path) -> bool:
    """A .py file, or a dotted name that is no file's."""
    is_name = all(part.isidentifier() for part in str(path).split("."))
    is_document = path.is_file() or path.suffix.lower() in (".json", ".yaml", ".yml")
    return path.suffix == ".py" or (is_name and not is_document and not _is_plain_folder(path))


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not (path / "__init__.py").exists()


def read_agents(path: Path) -> list[Json]:
    if not is_module(path):
        return [read_agent(path)]
    return [agent.config() for agent in _declared(path)]


def _declared(path: Path) -> "list[Declared]":
    from tenuto.loader import load_agents  # most commands need none of what this imports

    if agents := load_agents([str(path)]):
        return agents
    raise InvalidError(f"'{path}' has no Agent")


def read_agent(path: Path) -> Json:
    document = read_object(path)
    with located(str(path)):
        return _agent_config(document)


def read_definitions(path: Path) -> list[Definition]:
    """A file may hold several, as a list or as YAML documents."""
    if is_module(path):
        from tenuto.loader import task_defs_of

        agents = _declared(path)
        return [
            *(
                Definition(f"{path}:{each['name']}", Kind.TASK, each)
                for each in task_defs_of(agents)
            ),
            *(Definition(f"{path}:{each.name}", Kind.AGENT, each.config()) for each in agents),
        ]
    with located(str(path)):
        found = [
            item
            for document in _documents(path)
            for item in (document if isinstance(document, list) else [document])
        ]
        if not found:
            raise InvalidError("The list is empty")
    if len(found) == 1:
        return [_definition(str(path), found[0])]
    return [_definition(f"{path} #{number}", item) for number, item in enumerate(found, 1)]


def _definition(where: str, value: object) -> Definition:
    with located(where):
        document: Json = convert(value, Json)
        if "tasks" in document:
            return Definition(where, Kind.WORKFLOW, document)
        if not _AGENT_FIELDS.isdisjoint(document):
            return Definition(where, Kind.AGENT, _agent_config(document))
        # A workflow that lacks its tasks may have the fields that both kinds share.
        if _TASK_FIELDS.isdisjoint(document):
            raise InvalidError(
                "Expected a workflow, with `tasks`, or an agent, with `model`, "
                "or a task definition, with a limit or `retryCount`"
            )
        return Definition(where, Kind.TASK, document)


def _agent_config(document: Json) -> Json:
    """The document is a config, or the body of a request that deploys one."""
    if "agentConfig" not in document:
        return document
    if others := [key for key, value in document.items() if value and key != "agentConfig"]:
        raise InvalidError(f"Nothing may stand beside `agentConfig`: {', '.join(others)}")
    config: Json = convert(document["agentConfig"], Json)
    return config


def _documents(path: Path) -> list[Any]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InvalidError(error.strerror) from error
    if not content.strip():
        raise InvalidError("The file is empty")
    if path.suffix.lower() not in (".yaml", ".yml"):
        return [parse(content, _without_repeats)]
    if documents := parse_yaml(content):
        return documents
    raise InvalidError("The file holds only comments or empty documents")


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    fields: Json = {}
    for key, value in pairs:
        if key in fields:
            raise InvalidError(f"The key '{key}' is given twice")
        fields[key] = value
    return fields
