"""An agent's configuration, in the shape that the official SDK sends."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta

from tenuto.model.agent_controls import Callback, PauseDeadline, StopWhen, Termination
from tenuto.model.budgets import Budget, Prices
from tenuto.model.codec import Json
from tenuto.model.graphs import Graph
from tenuto.model.guardrails import Guardrail
from tenuto.model.parameters import Parameter, Style
from tenuto.model.plans import PlannerContext, PlanSource
from tenuto.model.prompts import (
    CliConfig,
    CodeExecution,
    InstructionsSource,
    Memory,
    OutputType,
    PrefillCall,
)
from tenuto.model.scripted import ScriptedReply
from tenuto.model.teams import Gate, HandoffRule
from tenuto.model.wire import Count, Integer, Name, Text, Wire

# The names that strict providers accept for a function.
TOOL_NAME = r"^[a-zA-Z0-9_-]{1,64}\Z"

OnUnknownOutcome = Literal["retry", "ask", "fail"]


def as_tool_name(text: str) -> str:
    """A text that is too long for a provider loses its start, which says least."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", text)[-64:]


class HttpToolConfig(Wire):
    url: str
    method: str = "GET"
    headers: dict[str, Text] = {}
    accept: str | list[str] = "application/json"
    content_type: str = "application/json"
    path_template: str = ""
    query_params: list[str] | None = None
    body_param: str = ""  # the argument that is the whole body
    argument_styles: dict[str, Parameter] = {}
    field_styles: dict[str, Style] = {}  # for a body that is a form
    credentials: list[str] = []


class ToolConfig(Wire):
    name: Annotated[str, Meta(pattern=TOOL_NAME)]
    description: str = ""
    input_schema: Json = {}
    tool_type: str = "worker"
    approval_required: bool = False
    stateful: bool = False
    guardrails: list[Guardrail] = []
    max_calls: Count | None = None
    on_unknown_outcome: OnUnknownOutcome | None = None
    pause_deadline: PauseDeadline | None = None
    timeout_seconds: Count = 0
    config: Json = {}


class Thinking(Wire):
    enabled: bool = False
    budget_tokens: Count = 0

    @property
    def budget(self) -> int | None:
        return (self.budget_tokens or 8192) if self.enabled else None


class ToolExtras(Wire):
    pause_deadline: PauseDeadline | None = None
    on_unknown_outcome: OnUnknownOutcome | None = None


class Extras(Wire):
    """Settings that Conductor lacks. They sit in `metadata.tenuto`, which its SDK can send."""

    fallback_models: list[str] = []
    max_outage_seconds: Count = 3600
    api_key_secret: str = ""
    output_key: str = ""  # where in the context the result goes
    placeholders: list[str] = []  # the context's keys that the instructions may name
    direct_handoff: bool = False
    passes: Annotated[int, Meta(ge=1)] = 1
    shared_context: bool = False
    pause_deadline: PauseDeadline | None = None
    budget: Budget | None = None
    prices: Prices = {}
    tools: dict[str, ToolExtras] = {}


class AgentConfig(Wire):
    name: Name
    model: str = ""
    fallback_models: list[str] = []
    script: list[ScriptedReply] = []
    description: str = ""
    instructions: str | InstructionsSource = ""
    enable_planning: bool = False
    code_execution: CodeExecution | None = None
    cli_config: CliConfig | None = None
    memory: Memory | None = None
    prefill_tools: list[PrefillCall] = []
    required_tools: list[str] = []
    output_type: OutputType | None = None
    tools: list[ToolConfig] = []
    guardrails: list[Guardrail] = []
    max_turns: Integer = 100
    max_tokens: Count | None = None
    context_window_budget: Count | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    thinking_config: Thinking | None = None
    base_url: str = ""
    timeout_seconds: Integer = 0
    credentials: list[str] = []
    termination: Termination | None = None
    stop_when: StopWhen | None = None
    callbacks: list[Callback] = []
    external: bool = False  # the SDK sets it on any agent without a model
    agents: list[Json] = []
    strategy: str = "handoff"
    router: Json | None = None  # an agent's config, or a worker's `taskName`
    handoffs: list[HandoffRule] = []
    allowed_transitions: dict[str, list[str]] = {}
    synthesize: bool = True
    introduction: str = ""  # this and `gate` are read by the agent's team
    gate: Gate | None = None
    planner: Json | None = None
    planner_context: list[PlannerContext] = []
    plan_source: PlanSource | None = None
    fallback: Json | None = None
    fallback_max_turns: Count = 0
    graph: Graph | None = None
    pause_deadline: PauseDeadline | None = None
    budget: Budget | None = None
    prices: Prices = {}
    metadata: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.script and not self.model.startswith("scripted/"):
            raise ValueError("A `script` needs a `model` such as scripted/test")

    @property
    def all_guardrails(self) -> list[Guardrail]:
        return self.guardrails + [guardrail for tool in self.tools for guardrail in tool.guardrails]
