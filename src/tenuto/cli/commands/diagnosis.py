"""Commands that find out what went wrong with a run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from tenuto.cli.commands.shared import LOCAL_SERVER, Server

commands = Typer()


@commands.command()
def why(
    id: Annotated[str, Argument(metavar="ID", help="A workflow's or an agent run's id.")],
    server: Server = LOCAL_SERVER,
    as_json: Annotated[bool, Option("--json", help="Print the server's reply as JSON.")] = False,
) -> None:
    """Say why a run is not moving, and what to do."""
    from tenuto.cli.why import why

    why(server, id, as_json)


@commands.command()
def export(
    id: Annotated[str, Argument(metavar="ID", help="A workflow's or an agent run's id.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to write, if not stdout.")
    ] = None,
    server: Server = LOCAL_SERVER,
) -> None:
    """Write a run and its children to one file, without secrets."""
    from tenuto.cli.recordings import export

    export(server, id, output)


@commands.command()
def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="What `tenuto export` wrote.")],
    agent: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Replaces the recorded agent of its name. May be repeated."),
    ] = None,
) -> None:
    """Run a recording again offline, and show the first request that differs."""
    from tenuto.cli.recordings import replay

    raise Exit(0 if replay(file, agent or []) else 1)
