"""The commands and their options. Each imports its work only when it runs, so help is quick."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

main = Typer(
    help="A server for durable AI agents that runs Conductor workflows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@main.callback()
def tenuto() -> None:
    pass


@main.command()
def serve(
    host: Annotated[str, Option(envvar="TENUTO_HOST")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="TENUTO_PORT")] = 8080,
    db: Annotated[str, Option(envvar="TENUTO_DB")] = "tenuto.db",
    no_agents: Annotated[bool, Option("--no-agents", envvar="TENUTO_NO_AGENTS")] = False,
) -> None:
    """Run the server."""
    import asyncio, signal, uvloop
    from tenuto import app

    async def go() -> None:
        stop = asyncio.Event()
        for s in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(s, stop.set)
        async with (
            app.running(await app.open_store(Path(db)), app.Settings(agents=not no_agents)) as a,
            app.listening(a, host, port),
        ):
            await stop.wait()

    uvloop.run(go())
