"""An agent in Python: a typed, immutable form of its config."""

import re
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, TypedDict, Unpack, overload

from tenuto.handlers.functions import Function
from tenuto.loader import Declared
from tenuto.model.agent_controls import PauseDeadline, Position, Termination
from tenuto.model.budgets import Budget, Price
from tenuto.model.codec import Json, as_text, encode, from_python, parse
from tenuto.model.errors import InvalidError, located
from tenuto.model.plans import PlannerContext
from tenuto.model.prompts import CliConfig, CodeExecution, Memory
from tenuto.python.hooks import Guardrails, Handoff, OfText, conditions, guardrail_configs, hook
from tenuto.python.models import Model
from tenuto.python.options import Functions, camel, listed, refuse_unknown
from tenuto.python.script import Call, Script
from tenuto.python.tools import TOOL_ARGUMENTS, Tool, ToolOptions, as_tool
from tenuto.python.values import from_json, schema_of
from tenuto.rules.definitions.agents import compile_agent

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Output = TypeVar("Output", default=str, covariant=True)
else:  # a default needs Python 3.13
    from typing import TypeVar

    Output = TypeVar("Output", covariant=True)
Other = TypeVar("Other")

Strategy = Literal[
    "handoff", "router", "sequential", "parallel", "swarm", "round_robin", "random", "manual",
    "plan_execute",
]  # fmt: skip


class Options(TypedDict, total=False):
    """An agent's settings. A member, a router or a callback that is elsewhere is given by name."""

    model: str | Model | Script | Sequence[str | Model]  # a list is tried in order
    description: str
    instructions: str | OfText[str]
    tools: Sequence[Tool | Declared | Callable[..., Any]]
    guardrails: Guardrails
    # The prompt
    memory: Memory
    prefill_tools: Sequence[Call]
    required_tools: Sequence[str | Tool | Callable[..., Any]]
    enable_planning: bool
    code_execution: CodeExecution
    cli_config: CliConfig
    placeholders: Sequence[str]
    output_key: str
    # The model
    temperature: float
    max_tokens: int
    reasoning_effort: str
    thinking_tokens: int
    context_window_budget: int
    base_url: str
    api_key_secret: str
    max_outage_seconds: int
    # Limits and controls
    max_turns: int
    timeout: int
    budget: Budget
    prices: Mapping[str, Price]
    pause_deadline: PauseDeadline
    termination: Termination
    stop_when: OfText[bool] | str
    callbacks: Mapping[Position, Callable[..., object] | str]
    credentials: Sequence[str]
    metadata: Mapping[str, Any]
    # Teams
    agents: Sequence[Declared | str]
    strategy: Strategy
    router: Declared | OfText[str | None] | str
    handoffs: Sequence[Handoff]
    allowed_transitions: Mapping[str, Sequence[str]]
    synthesize: bool
    direct_handoff: bool
    passes: int
    shared_context: bool
    introduction: str
    gate: OfText[bool] | str
    # Plans
    planner: Declared | str
    planner_context: Sequence[PlannerContext]
    plan_source: Call
    fallback: Declared | str
    fallback_max_turns: int


_FIELDS = {name: camel(name) for name in Options.__annotations__} | {
    "output": "outputType",
    "thinking_tokens": "thinkingConfig",
    "timeout": "timeoutSeconds",
}
_EXTRAS = (
    "placeholders", "output_key", "api_key_secret", "max_outage_seconds", "direct_handoff",
    "passes", "shared_context",
)  # fmt: skip
_ARGUMENTS = {camel(name): name for name in ToolOptions.__annotations__} | {
    field: name for name, field in (_FIELDS | TOOL_ARGUMENTS).items()
}


class Agent(Declared, Generic[Output]):
    """A model with instructions and tools, or a team. It answers with an `output`, or with text."""

    options: Mapping[str, Any]
    output: type[Any] | None
    _config: bytes
    _functions: dict[str, Function]
    _task_defs: bytes

    def __init__(
        self, name: str, *, output: type[Output] | None = None, **options: Unpack[Options]
    ) -> None:
        kept = {key: _frozen(value) for key, value in options.items() if value is not None}
        with located(f"Agent({name!r})"):
            refuse_unknown(options, _FIELDS)
            config, functions = _written(
                name, kept | ({} if _is_text(output) else {"output": output})
            )
            _check(config)
        vars(self).update(name=name, output=output, options=MappingProxyType(kept))
        vars(self).update(_config=encode(config), _functions=functions.found)
        vars(self).update(_task_defs=encode(functions.task_defs))

    if not TYPE_CHECKING:  # or a type checker would allow any attribute to be set

        def __setattr__(self, name: str, *_: object) -> NoReturn:
            raise AttributeError(f"An Agent cannot be changed: use .replace({name}=...)")

        __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    @overload
    def replace(self, *, name: str = "", **options: Unpack[Options]) -> "Agent[Output]": ...
    @overload
    def replace(
        self, *, output: type[Other], name: str = "", **options: Unpack[Options]
    ) -> "Agent[Other]": ...
    def replace(self, *, name: str = "", **options: Any) -> "Agent[Any]":
        """A copy with these settings changed."""
        merged: dict[str, Any] = {"output": self.output, **self.options, **options}
        return Agent(name or self.name, **merged)

    def config(self) -> Json:
        """The agent as JSON, which is what a server stores."""
        config: Json = parse(self._config)
        return config

    def functions(self) -> dict[str, Function]:
        """Its functions and those of all the agents below it, by task name."""
        return dict(self._functions)

    def task_defs(self) -> list[Json]:
        task_defs: list[Json] = parse(self._task_defs)
        return task_defs

    def parse(self, output: Json) -> Output:
        """The answer in a completed run's output."""
        answer: Any
        if _is_text(self.output):
            answer = as_text(output["text"] if "text" in output else output.get("result") or "")
        else:
            with located(f"The answer of '{self.name}' does not fit its `output`"):
                answer = from_json(encode(output.get("result")), self.output)
        typed: Output = answer
        return typed


def _is_text(output: object) -> bool:
    return output is None or output is str


def _frozen(value: object) -> object:
    if isinstance(value, list):
        return tuple(value)
    return MappingProxyType(dict(value)) if isinstance(value, dict) else value


def _written(name: str, options: Json) -> tuple[Json, Functions]:
    config: Json = {"name": name}
    model = options.get("model", "")
    if isinstance(model, Script):
        config["script"], model = model.replies(), f"scripted/{name}"
    functions = Functions(name)
    with located("`model`"):
        if model == ():
            raise InvalidError("the list names no model")
        given = model if isinstance(model, tuple) else [model]
        functions.model, *others = map(functions.model_name, given)
    config |= {"fallbackModels": others} if others else {}
    if "model" in options:
        options = options | {"model": functions.model}
    extras: Json = {}
    for argument, value in options.items():
        with located(f"`{argument}`"):
            written = from_python(_write(argument, value, functions))
        (extras if argument in _EXTRAS else config)[_FIELDS[argument]] = written
    if extras:
        metadata = config.setdefault("metadata", {})
        metadata["tenuto"] = metadata.get("tenuto", {}) | extras
    with located("`handoffs`"):
        members = [name, *(member["name"] for member in config.get("agents", ()))]
        if check := conditions(list(options.get("handoffs", ())), members):
            task_name = f"{name}_handoff_check"
            functions.include({task_name: Function(check, name=task_name)})
    return config, functions


def _write(argument: str, value: Any, functions: Functions) -> Any:
    """An argument as its field of the config."""
    match argument:
        case "output":
            return {"schema": schema_of(value), "className": getattr(value, "__name__", "")}
        case "tools":
            return [as_tool(each).config(functions) for each in listed(value)]
        case "required_tools":
            return [each if isinstance(each, str) else as_tool(each).name for each in listed(value)]
        case "prefill_tools":
            return [{"toolName": c.name, "arguments": c.arguments} for c in _all(value, Call)]
        case "plan_source":
            [source] = _all([value], Call)
            return {"tool": source.name, "args": source.arguments}
        case "guardrails":
            return guardrail_configs(listed(value), functions)
        case "thinking_tokens":
            return {"enabled": bool(value), "budgetTokens": value}
        case "instructions" if callable(value):
            return {"_worker_ref": hook(functions, "instructions", value, "instructions.function")}
        case "callbacks" if isinstance(value, Mapping):
            return [
                {"position": at, "taskName": hook(functions, "callback", each, f"callback.{at}")}
                for at, each in value.items()
            ]
        case "agents":
            return [_child(each, functions) for each in listed(value)]
        case "planner" | "fallback":
            return _child(value, functions)
        case "router" if isinstance(value, Declared):
            return _child(value, functions)
        case "gate" if isinstance(value, str):
            return {"type": "text_contains", "text": value}
        case "router" | "gate" | "stop_when":
            return {"taskName": hook(functions, argument, value, f"{argument}.function")}
        case "handoffs":
            return [each.config() for each in _all(value, Handoff)]
    return dict(value) if isinstance(value, Mapping) else value


def _all(values: object, kind: type[Other]) -> list[Other]:
    for value in listed(values):
        if not isinstance(value, kind):
            raise InvalidError(f"expected a {kind.__name__}, not {value!r}")
    return listed(values)


def _child(agent: object, functions: Functions) -> Json:
    if isinstance(agent, str):
        return {"name": agent, "external": True}
    if not isinstance(agent, Declared):
        raise InvalidError(f"expected an Agent, or a deployed one's name, not {agent!r}")
    functions.include(agent.functions())
    functions.limit(agent.task_defs())
    return agent.config()


def _check(config: Json) -> None:
    """The server's own checks. A setting that would have no effect is a mistake here."""
    try:
        _, warnings = compile_agent(config, in_team=True)
    except InvalidError as error:
        raise InvalidError(_in_python(str(error))) from None
    if idle := [warning for warning in warnings if "no effect" in warning]:
        raise InvalidError(_in_python(idle[0]))


def _in_python(message: str) -> str:
    message = re.sub(r"\$\.(?=\w)|metadata\.tenuto\.", "", message)
    return re.sub(r"\b[a-z]+[A-Z]\w*", lambda found: _ARGUMENTS.get(found[0], found[0]), message)
