"""`tenuto fork`: a new run that goes on from a step of another."""

from pathlib import Path

import typer
from msgspec import to_builtins

from tenuto.cli import documents
from tenuto.cli.client import ask, run_id
from tenuto.model.agent_client import AgentStarted
from tenuto.model.worlds import ForkRequest, result_in


def fork(
    server: str, id: str, request: ForkRequest, result: str | None, agent: Path | None
) -> None:
    request.result = None if result is None else result_in(result)
    request.agent_config = documents.read_agent(agent) if agent else None
    path = ("agent", run_id(server, id), "fork")
    typer.echo(ask(server, AgentStarted, "POST", *path, body=to_builtins(request)).execution_id)
