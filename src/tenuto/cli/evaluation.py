"""`tenuto eval`: its options as values, and its results as output."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer
import uvloop

from tenuto.cli import documents
from tenuto.cli.client import connected, run_id
from tenuto.cli.process import run_interruptibly
from tenuto.cli.terminal import harmless, log_to_stderr, say
from tenuto.loader import import_source, load_agents
from tenuto.model.budgets import Budget
from tenuto.model.codec import Json, parse, without_nulls
from tenuto.model.errors import InvalidError
from tenuto.model.wire import convert
from tenuto.python.agent import Agent
from tenuto.python.client import Tenuto
from tenuto.python.connection import Query
from tenuto.python.evaluation.cases import Last, Source, documents_of, is_file
from tenuto.python.evaluation.report import Evaluation
from tenuto.python.evaluation.running import Candidate
from tenuto.python.evaluation.scores import Judge, Score, same_answer, same_calls

_BUILT_IN: dict[str, Score] = {"same_answer": same_answer, "same_calls": same_calls}


def read_candidates(sources: list[str]) -> dict[str, Candidate]:
    """Each is shown as it was typed, since candidates often share their agent's name."""
    return {source: _candidate(source) for source in sources}


def _candidate(source: str) -> Candidate:
    module, _, name = source.rpartition(":") if ":" in source else (source, "", "")
    if Path(source).suffix != ".py" and (Path(source).is_file() or not name):
        return documents.read_agent(Path(source))
    agents = [agent for agent in load_agents([module]) if isinstance(agent, Agent)]
    chosen = [agent for agent in agents if name in ("", agent.name)]
    if len(chosen) != 1:
        names = ", ".join(agent.name for agent in agents) or "none"
        raise InvalidError(f"Name one agent, as {module}:AGENT. It has: {names}")
    return chosen[0]


def read_scores(names: list[str], criteria: list[str], model: str) -> list[Score]:
    if bool(criteria) != bool(model):
        raise InvalidError("--judge and --judge-model go together")
    judges = [
        Judge(each, model=model, name="judge" if len(criteria) == 1 else f"judge_{number}")
        for number, each in enumerate(criteria, 1)
    ]
    return [*map(_score, names), *judges] or list(_BUILT_IN.values())


def _score(name: str) -> Score:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    module, _, function = name.rpartition(":")
    if not module:
        raise InvalidError(f"--score takes {', '.join(_BUILT_IN)} or FILE.py:FUNCTION: '{name}'")
    found: Score | None = getattr(import_source(module), function, None)
    if found is None:
        raise InvalidError(f"'{module}' has no '{function}'")
    return found


def read_stubs(pairs: list[str]) -> Json:
    stubs: Json = {}
    for pair in pairs:
        tool, equals, result = pair.partition("=")
        if not equals or tool in stubs:
            raise InvalidError(f"--stub takes TOOL=RESULT, once for each tool: '{pair}'")
        try:
            stubs[tool] = parse(result.encode())
        except InvalidError:
            stubs[tool] = result
    return stubs


def read_budget(limits: Json) -> Budget | None:
    budget: Budget | None = convert(without_nulls(limits) or None, Budget | None)
    return budget


def read_runs(
    server: str,
    given: list[str],
    last: int | None,
    of: str,
    text: str,
    candidates: dict[str, Candidate],
) -> list[Source]:
    """The server is only read, and only if a run is not in a file."""
    if last is None and (of or text):
        raise InvalidError("--of and --text go with --last")
    if last is None and not given:
        raise InvalidError("Name the runs to evaluate on: export files, ids, or --last N")
    stored: list[Source] = [run_id(server, each) for each in given if not is_file(each)]
    if last is not None:
        first = next(iter(candidates.values()))
        name = first.name if isinstance(first, Agent) else str(first.get("name") or "")
        stored.append(Last(last, of or name, text))
    files = [Path(each) for each in given if is_file(each)]
    return [*files, *(uvloop.run(_exports(server, stored)) if stored else ())]


async def _exports(server: str, sources: Iterable[Source]) -> list[Json]:
    async with connected(server) as api:

        async def read(*path: str, query: Query | None = None) -> Json:
            return api.decode(await api.call("GET", *path, query=query), Json)

        return [document for each in sources for document in await documents_of(read, each)]


def evaluate(db: str, **arguments: Any) -> Evaluation:
    async def work() -> Evaluation:
        async with Tenuto(db) as tenuto:
            return await tenuto.evaluate(**arguments, progress=say)

    log_to_stderr(logging.WARNING, "%(levelname)s %(message)s")
    return run_interruptibly(work())


def report(
    evaluation: Evaluation, json_file: Path | None, page: Path | None, least: float | None
) -> bool:
    """Whether every case was run and scored, and no score is too low."""
    typer.echo(harmless(str(evaluation)))
    if json_file:
        _write(json_file, json.dumps(evaluation.to_json(), indent=2, ensure_ascii=False) + "\n")
    if page:
        _write(page, evaluation.to_html())
    faults = evaluation.problems + ([] if least is None else evaluation.under(least))
    for fault in faults:
        say(fault, "red")
    return not faults


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidError(f"{path}: {error.strerror}") from error
