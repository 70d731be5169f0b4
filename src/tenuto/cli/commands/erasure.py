"""The command that erases a customer."""

from typing import Annotated

from typer import Option, Typer

from tenuto.cli.commands.shared import LOCAL_SERVER, Server

commands = Typer()


@commands.command()
def erase(
    label: Annotated[
        list[str], Option(metavar="NAME=VALUE", help="If repeated, only what has them all goes.")
    ],
    usage: Annotated[bool, Option("--usage", help="Erase their usage totals too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    server: Server = LOCAL_SERVER,
) -> None:
    """Remove the runs, conversations, files and schedules that have a label, for good."""
    from tenuto.cli.erase import erase

    erase(server, label, usage, dry_run, yes)
