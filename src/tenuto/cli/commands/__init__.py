"""The commands and their options, a group to a module.

Each command imports its work only when it runs, so help is quick.
"""

from typing import Annotated, Any

from typer import Exit, Option, Typer, echo
from typer.core import TyperGroup

from tenuto.cli.commands import (
    access,
    diagnosis,
    erasure,
    evaluation,
    files,
    hosting,
    mcp,
    usage,
    watching,
)
from tenuto.model.errors import TenutoError


class _ErrorsInOneLine(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except TenutoError as error:
            from tenuto.cli.terminal import say

            say(f"tenuto: {error}", "red")
            raise Exit(1) from error


main = Typer(
    cls=_ErrorsInOneLine,
    help="A server for durable AI agents that runs Conductor workflows.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
main.add_typer(files.commands)
main.add_typer(watching.commands)
main.add_typer(diagnosis.commands)
main.add_typer(usage.commands)
main.add_typer(evaluation.commands)
main.add_typer(erasure.commands)
main.add_typer(hosting.commands)
main.add_typer(mcp.commands)
main.add_typer(access.commands, name="keys")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        echo(f"tenuto {version('tenuto')}")
        raise Exit


@main.callback()
def tenuto(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass
