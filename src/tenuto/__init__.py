"""Durable AI agents in Conductor workflows. Each name here is imported on its first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenuto.handlers.functions import TerminalError, worker
    from tenuto.model.agent_client import AgentClient, AgentSearch, AgentStartRequest
    from tenuto.model.agent_controls import PauseDeadline, Termination
    from tenuto.model.budgets import Budget, Price
    from tenuto.model.errors import TenutoError
    from tenuto.model.handlers import Context
    from tenuto.python.agent import Agent
    from tenuto.python.client import Tenuto
    from tenuto.python.errors import (
        OutOfTurnsError,
        RunCancelledError,
        RunError,
        RunFailedError,
        RunRejectedError,
        UnservedTaskError,
    )
    from tenuto.python.evaluation.cases import Last
    from tenuto.python.evaluation.outcomes import Outcome
    from tenuto.python.evaluation.report import Evaluation
    from tenuto.python.evaluation.scores import Judge, same_answer, same_calls
    from tenuto.python.events import (
        Ended,
        OtherEvent,
        Paused,
        TextDelta,
        TextWithdrawn,
        ToolCalled,
        ToolReturned,
    )
    from tenuto.python.flows.failures import StepError, UnknownOutcomeError
    from tenuto.python.flows.flow import Flow
    from tenuto.python.flows.workflow import Workflow, workflow
    from tenuto.python.hooks import Guardrail, Handoff
    from tenuto.python.models import Model
    from tenuto.python.pauses import Pause
    from tenuto.python.runs import Run
    from tenuto.python.script import call
    from tenuto.python.sync import SyncPause, SyncPaused, SyncRun, SyncTenuto
    from tenuto.python.tools import (
        API,
        HTTP,
        MCP,
        AgentTool,
        Files,
        Human,
        Messages,
        WorkerTool,
        tool,
    )

__all__ = [
    "API",
    "HTTP",
    "MCP",
    "Agent",
    "AgentClient",
    "AgentSearch",
    "AgentStartRequest",
    "AgentTool",
    "Budget",
    "Context",
    "Ended",
    "Evaluation",
    "Files",
    "Flow",
    "Guardrail",
    "Handoff",
    "Human",
    "Judge",
    "Last",
    "Messages",
    "Model",
    "OtherEvent",
    "OutOfTurnsError",
    "Outcome",
    "Pause",
    "PauseDeadline",
    "Paused",
    "Price",
    "Run",
    "RunCancelledError",
    "RunError",
    "RunFailedError",
    "RunRejectedError",
    "StepError",
    "SyncPause",
    "SyncPaused",
    "SyncRun",
    "SyncTenuto",
    "Tenuto",
    "TenutoError",
    "TerminalError",
    "Termination",
    "TextDelta",
    "TextWithdrawn",
    "ToolCalled",
    "ToolReturned",
    "UnknownOutcomeError",
    "UnservedTaskError",
    "WorkerTool",
    "Workflow",
    "call",
    "same_answer",
    "same_calls",
    "tool",
    "worker",
    "workflow",
]

_HOMES = {
    "API": "python.tools",
    "Agent": "python.agent",
    "AgentClient": "model.agent_client",
    "AgentSearch": "model.agent_client",
    "AgentStartRequest": "model.agent_client",
    "AgentTool": "python.tools",
    "Budget": "model.budgets",
    "Context": "model.handlers",
    "Ended": "python.events",
    "Evaluation": "python.evaluation.report",
    "Files": "python.tools",
    "Flow": "python.flows.flow",
    "Guardrail": "python.hooks",
    "HTTP": "python.tools",
    "Handoff": "python.hooks",
    "Human": "python.tools",
    "Judge": "python.evaluation.scores",
    "Last": "python.evaluation.cases",
    "MCP": "python.tools",
    "Messages": "python.tools",
    "Model": "python.models",
    "OtherEvent": "python.events",
    "OutOfTurnsError": "python.errors",
    "Outcome": "python.evaluation.outcomes",
    "Pause": "python.pauses",
    "PauseDeadline": "model.agent_controls",
    "Paused": "python.events",
    "Price": "model.budgets",
    "Run": "python.runs",
    "RunCancelledError": "python.errors",
    "RunError": "python.errors",
    "RunFailedError": "python.errors",
    "RunRejectedError": "python.errors",
    "StepError": "python.flows.failures",
    "SyncPause": "python.sync",
    "SyncPaused": "python.sync",
    "SyncRun": "python.sync",
    "SyncTenuto": "python.sync",
    "Tenuto": "python.client",
    "TenutoError": "model.errors",
    "TerminalError": "handlers.functions",
    "Termination": "model.agent_controls",
    "TextDelta": "python.events",
    "TextWithdrawn": "python.events",
    "ToolCalled": "python.events",
    "ToolReturned": "python.events",
    "UnknownOutcomeError": "python.flows.failures",
    "UnservedTaskError": "python.errors",
    "WorkerTool": "python.tools",
    "Workflow": "python.flows.workflow",
    "call": "python.script",
    "same_answer": "python.evaluation.scores",
    "same_calls": "python.evaluation.scores",
    "tool": "python.tools",
    "worker": "handlers.functions",
    "workflow": "python.flows.workflow",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tenuto' has no attribute '{name}'")
        return getattr(import_module(f"tenuto.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
