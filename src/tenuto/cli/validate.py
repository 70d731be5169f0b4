"""`tenuto validate`: the checks that a server would make, with no server."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

import uvloop

from tenuto.cli import terminal
from tenuto.cli.documents import Definition, Kind, read_definitions
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.errors import TenutoError
from tenuto.python.client import Tenuto
from tenuto.python.task_defs import check_task_def


@dataclass(frozen=True)
class Verdict:
    file: str
    definition: str | None = None
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


def validate(paths: list[Path], strict: bool, as_json: bool) -> bool:
    """Whether all are valid. One bad file does not hide the faults of the next."""
    terminal.log_to_stderr(logging.ERROR, "%(message)s")  # the verdicts have the warnings
    verdicts = uvloop.run(_Checker().check(paths))
    if as_json:
        terminal.write_json([asdict(verdict) for verdict in verdicts])
    else:
        for verdict in verdicts:
            _show(verdict)
    return not any(verdict.error or (strict and verdict.warnings) for verdict in verdicts)


class _Checker(Tenuto):
    async def check(self, paths: list[Path]) -> list[Verdict]:
        async with self:
            return [verdict for path in paths for verdict in await self._check_file(path)]

    async def _check_file(self, path: Path) -> list[Verdict]:
        try:
            definitions = read_definitions(path)
        except TenutoError as error:
            return [Verdict(str(path), error=str(error).removeprefix(f"{path}: "))]
        return [await self._verdict(definition) for definition in definitions]

    async def _verdict(self, definition: Definition) -> Verdict:
        source = definition.source
        try:
            if definition.kind is Kind.TASK:
                warnings = check_task_def(source)
            elif definition.kind is Kind.WORKFLOW:
                _, warnings = await self._app.services.metadata.validate_workflow(source)
            else:
                deployed = await self.agents.deploy(AgentStartRequest(agent_config=source))
                warnings = deployed.warnings
        except TenutoError as error:
            return Verdict(definition.where, error=str(error))
        return Verdict(definition.where, definition.title, warnings=warnings)


def _show(verdict: Verdict) -> None:
    if verdict.error:
        terminal.say(f"{verdict.file}: {verdict.error}", "red")
        return
    terminal.show(f"{verdict.file}: {verdict.definition} is valid", "green")
    for warning in verdict.warnings:
        terminal.say(f"{verdict.file}: warning: {warning}", "yellow")
