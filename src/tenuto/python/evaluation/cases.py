"""The recorded runs on which candidates are tried."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError, located
from tenuto.model.recordings import Recording, read_recording
from tenuto.model.records import Kind
from tenuto.model.wire import convert
from tenuto.model.workflows import LIVE
from tenuto.python.agent import Agent
from tenuto.python.runs import Run

KEY_PREFIX = "tenuto-eval:"  # of the idempotency key of each run that an evaluation starts
_PAGE = 100


@dataclass(frozen=True)
class Last:
    """The newest completed runs of an agent, without children, forks and evaluations' own runs."""

    count: int
    agent: Agent[Any] | str
    text: str = ""  # as in a search


Read = Callable[..., Awaitable[Json]]  # a GET below /api, by its path and `query`
Source = str | Path | Json | Run[Any] | Last


@dataclass(frozen=True)
class Case:
    document: Json
    recording: Recording


def is_file(source: str | Path) -> bool:
    return isinstance(source, Path) or source.endswith(".json") or Path(source).is_file()


async def read_cases(read: Read, sources: Source | Iterable[Source]) -> list[Case]:
    """A run that is given twice is one case."""
    cases: dict[str, Case] = {}
    for source in [sources] if isinstance(sources, str | Path | dict | Run | Last) else sources:
        for document in await documents_of(read, source):
            with located(str(source) if isinstance(source, str | Path) else "runs"):
                case = Case(document, _checked(read_recording(document)))
            cases.setdefault(case.recording.runs[0].id, case)
    if not cases:
        raise InvalidError("There is no run to evaluate on")
    return list(cases.values())


async def documents_of(read: Read, source: Source) -> list[Json]:
    if isinstance(source, dict):
        return [source]
    if isinstance(source, Last):
        ids = await _newest(read, source)
    elif isinstance(source, str | Path) and is_file(source):
        return [_read(Path(source))]
    else:
        ids = [str(getattr(source, "id", source))]
    return [await read("workflow", id, "export") for id in ids]


def _read(path: Path) -> Json:
    with located(str(path)):
        try:
            document: Json = convert(parse(path.read_bytes()), Json)
        except OSError as error:
            raise InvalidError(error.strerror) from error
    return document


def _checked(recording: Recording) -> Recording:
    root = recording.runs[0]
    if root.kind is not Kind.AGENT:
        raise InvalidError(f"Run {root.id} is a workflow. Give the id of its agent's run")
    if root.outcome.get("status") in LIVE:
        raise InvalidError(f"Run {root.id} has not ended, so there is nothing to compare with")
    return recording


async def _newest(read: Read, last: Last) -> list[str]:
    name = last.agent if isinstance(last.agent, str) else last.agent.name
    if last.count < 1 or not name:
        raise InvalidError("The last runs need a count of 1 or more, and an agent's name")
    query = {"agentName": name, "status": "COMPLETED", "freeText": last.text}
    ids: list[str] = []
    start = 0
    while True:
        page = await read("agent", "executions", query={**query, "start": start, "size": _PAGE})
        for id in (found["executionId"] for found in page["results"]):
            run = await read("workflow", id, query={"includeTasks": "false"})
            is_trial = (run.get("correlationId") or "").startswith((KEY_PREFIX, "fork:"))
            if not is_trial and not run.get("parentWorkflowId") and id not in ids:
                ids.append(id)
            if len(ids) == last.count:
                return ids
        if len(page["results"]) < _PAGE:
            if not ids:
                raise InvalidError(f"No completed run of '{name}' was found")
            return ids
        start += _PAGE
