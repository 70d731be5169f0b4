"""`tenuto deploy`: store task definitions, agents and workflows on a server."""

from pathlib import Path
from urllib.parse import unquote

import msgspec
import uvloop

from tenuto.cli import client, terminal
from tenuto.cli.documents import Definition, Kind, read_definitions
from tenuto.clients.rest import Rest
from tenuto.model.agent_client import AgentDeployed, AgentStartRequest
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import Count, Name, Wire, convert
from tenuto.python.task_defs import check_task_def


class _Deployed(Wire, omit_defaults=False):
    kind: Kind
    name: str
    version: int
    warnings: list[str]
    required_workers: list[str] = []


class _Identity(Wire):
    name: Name
    version: Count = 1


def deploy(server: str, paths: list[Path], as_json: bool) -> None:
    definitions = [each for path in dict.fromkeys(paths) for each in read_definitions(path)]
    _refuse_repeats(definitions)
    uvloop.run(_deploy(server, definitions, as_json))


def _refuse_repeats(definitions: list[Definition]) -> None:
    seen: dict[tuple[str, int], Definition] = {}
    for definition in definitions:
        with located(definition.where):
            identity = convert(definition.source, _Identity)
        first = seen.setdefault((definition.title, identity.version), definition)
        # Several modules may share one model, and so its limits.
        shared = definition.kind is Kind.TASK and first.source == definition.source
        if first is not definition and not shared:
            raise InvalidError(f"{first.where} and {definition.where} both define {first.title}")


async def _deploy(server: str, definitions: list[Definition], as_json: bool) -> None:
    results = []
    async with client.connected(server) as api:
        for definition in definitions:  # so that one bad file stops all of them
            with located(f"Nothing was deployed. {definition.where}"):
                await _check(api, definition)
        for definition in sorted(definitions, key=lambda each: list(Kind).index(each.kind)):
            with located(definition.where):
                results.append(await _STORES[definition.kind](api, definition))
            if not as_json:
                _show(results[-1])
    if as_json:
        terminal.write_json(msgspec.to_builtins(results))


async def _check(api: Rest, definition: Definition) -> None:
    if definition.kind is Kind.TASK:
        check_task_def(definition.source)
    elif definition.kind is Kind.AGENT:
        request = AgentStartRequest(agent_config=definition.source)
        await api.call("POST", "agent", "compile", body=request)
    else:
        await api.call("POST", "metadata", "workflow", "validate", body=definition.source)


async def _store_agent(api: Rest, definition: Definition) -> _Deployed:
    request = AgentStartRequest(agent_config=definition.source)
    agent = api.decode(await api.call("POST", "agent", "deploy", body=request), AgentDeployed)
    return _Deployed(
        Kind.AGENT, agent.agent_name, agent.version, agent.warnings, agent.required_workers
    )


async def _store_workflow(api: Rest, definition: Definition) -> _Deployed:
    return await _store_metadata(api, definition, "PUT", "workflow")


async def _store_task(api: Rest, definition: Definition) -> _Deployed:
    return await _store_metadata(api, definition, "POST", "taskdefs")


async def _store_metadata(api: Rest, definition: Definition, method: str, path: str) -> _Deployed:
    async with api.request(method, "metadata", path, body=[definition.source]) as response:
        warnings = [unquote(text) for text in response.headers.getall("Tenuto-Warning", [])]
    identity = convert(definition.source, _Identity)
    return _Deployed(definition.kind, identity.name, identity.version, warnings)


_STORES = {Kind.TASK: _store_task, Kind.AGENT: _store_agent, Kind.WORKFLOW: _store_workflow}


def _show(deployed: _Deployed) -> None:
    line = f"Deployed {deployed.kind} {deployed.name}"
    if deployed.kind is not Kind.TASK:
        line += f", version {deployed.version}"
    workers = ", ".join(deployed.required_workers)
    terminal.show(f"{line} (needs workers for {workers})" if workers else line, "green")
    for warning in deployed.warnings:
        terminal.say(f"warning: {warning}", "yellow")
