"""The command that a desktop MCP client starts."""

from typer import Typer

from tenuto.cli.commands.shared import LOCAL_SERVER, Server

commands = Typer()


@commands.command()
def mcp(server: Server = LOCAL_SERVER) -> None:
    """Offer a server's agents as MCP tools, over stdio. The server needs --mcp."""
    from tenuto.cli.mcp import relay

    relay(server)
