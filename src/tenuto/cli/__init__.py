"""The `tenuto` command."""

from tenuto.cli.commands import main

__all__ = ["main"]
