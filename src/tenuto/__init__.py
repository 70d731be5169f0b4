"""Durable AI agents in Conductor workflows. Each name here is imported on its first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenuto.embedded import Tenuto
    from tenuto.handlers.functions import TerminalError, worker
    from tenuto.model.agent_client import AgentClient, AgentSearch, AgentStartRequest
    from tenuto.model.errors import TenutoError
    from tenuto.model.handlers import Context

__all__ = [
    "AgentClient",
    "AgentSearch",
    "AgentStartRequest",
    "Context",
    "Tenuto",
    "TenutoError",
    "TerminalError",
    "worker",
]

_HOMES = {
    "AgentClient": "model.agent_client",
    "AgentSearch": "model.agent_client",
    "AgentStartRequest": "model.agent_client",
    "Context": "model.handlers",
    "Tenuto": "embedded",
    "TenutoError": "model.errors",
    "TerminalError": "handlers.functions",
    "worker": "handlers.functions",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tenuto' has no attribute '{name}'")
        return getattr(import_module(f"tenuto.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
