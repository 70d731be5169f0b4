"""Commands that make, check and use definition files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from tenuto.cli.commands.shared import (
    WORKERS_HELP,
    PublicEgressOnly,
    errors_in_one_line,
)

commands = Typer()


@commands.command()
def run(
    workflow: Annotated[Path, Argument(metavar="WORKFLOW.json", help="The workflow's definition.")],
    agent: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An agent to deploy first. May be repeated.")
    ] = None,
    input: Annotated[
        list[str] | None,
        Option(metavar="KEY=TEXT", help="An input; KEY:=JSON gives any value. May be repeated."),
    ] = None,
    workers: Annotated[list[str] | None, Option(metavar="MODULE", help=WORKERS_HELP)] = None,
    model: Annotated[
        str | None, Option(metavar="PROVIDER/NAME", help="The model for every agent.")
    ] = None,
    answer: Annotated[
        str | None, Option(metavar="TEXT", help="Answers HUMAN tasks when there is no terminal.")
    ] = None,
    db: Annotated[
        str | None, Option(metavar="PATH", help="A SQLite file to use in place of a temporary one.")
    ] = None,
    public_egress_only: PublicEgressOnly = False,
) -> None:
    """Run one workflow: its steps on stderr, its output on stdout."""
    from tenuto.cli.run import Job, run

    with errors_in_one_line():
        job = Job(workflow, agent or [], input or [], model)
        completed = run(job, db, workers or [], answer, public_egress_only)
    raise Exit(0 if completed else 1)
