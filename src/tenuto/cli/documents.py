"""Users' files: definitions and inputs, in JSON or YAML."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError, located
from tenuto.model.records import Kind
from tenuto.model.wire import convert
from tenuto.model.yaml_files import parse_yaml

_AGENT_FIELDS = {"agentConfig", "model", "instructions", "agents", "tools"}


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
    from tenuto.loader import load_agents  # most commands need none of what this imports

    if agents := load_agents([str(path)]):
        return [agent.config() for agent in agents]
    raise InvalidError(f"'{path}' has no Agent")


def read_agent(path: Path) -> Json:
    document = read_object(path)
    with located(str(path)):
        return _agent_config(document)


def read_definitions(path: Path) -> list[Definition]:
    """A file may hold several, as a list or as YAML documents."""
    if is_module(path):
        return [Definition(f"{path}:{c['name']}", Kind.AGENT, c) for c in read_agents(path)]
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
        if _AGENT_FIELDS.isdisjoint(document):
            raise InvalidError("Expected a workflow, with `tasks`, or an agent, with `model`")
        return Definition(where, Kind.AGENT, _agent_config(document))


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
