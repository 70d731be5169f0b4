"""The Python form of each type of tool."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Generic, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from tenuto.handlers.mcp_tasks import NamedServer
from tenuto.loader import Declared
from tenuto.model.agent_controls import PauseDeadline
from tenuto.model.agents import OnUnknownOutcome
from tenuto.model.codec import Json, without_nulls
from tenuto.model.errors import InvalidError, located
from tenuto.model.mcp_servers import TASK_PREFIX, stdio_server
from tenuto.model.parameters import Parameter, Style
from tenuto.python.hooks import Guardrails, guardrail_configs
from tenuto.python.options import Functions, camel, listed, name_of, refuse_unknown
from tenuto.python.values import schema_of

P = ParamSpec("P")
R = TypeVar("R")

TOOL_ARGUMENTS = {"approval": "approvalRequired", "timeout": "timeoutSeconds"}


class ToolOptions(TypedDict, total=False):
    """What every type of tool takes."""

    description: str
    approval: bool
    guardrails: Guardrails
    max_calls: int
    timeout: int
    pause_deadline: PauseDeadline
    on_unknown_outcome: OnUnknownOutcome
    credentials: Sequence[str]


class Tool:
    def __init__(
        self,
        kind: str,
        name: str,
        options: ToolOptions,
        settings: Json | None = None,
        parameters: type | Json | None = None,
    ) -> None:
        self.name = name
        self._options = options
        self._fields: Json = {"name": name, "toolType": kind}
        self._settings = without_nulls(settings or {})
        with located(f"Tool '{name}'"):
            refuse_unknown(options, ToolOptions.__annotations__)
            if parameters is not None:
                with located("`parameters`"):
                    is_schema = isinstance(parameters, dict)
                    self._fields["inputSchema"] = parameters if is_schema else schema_of(parameters)

    def config(self, functions: Functions) -> Json:
        options: Json = dict(self._options)
        settings = self._settings | without_nulls({"credentials": options.pop("credentials", None)})
        if "guardrails" in options:
            with located("`guardrails`"):
                given = listed(options["guardrails"])
                options["guardrails"] = guardrail_configs(given, functions, f"{self.name}_")
        named = {TOOL_ARGUMENTS.get(key) or camel(key): value for key, value in options.items()}
        return self._fields | named | {"config": settings}


class FunctionTool(Tool, Generic[P, R]):
    """A function with a tool's settings. It can still be called."""

    def __init__(self, function: Callable[P, R], name: str, options: ToolOptions) -> None:
        if not callable(function):
            raise InvalidError(f"expected a function or a tool, not {function!r}")
        if not (name := name or name_of(function)):
            raise InvalidError(f'{function!r} needs a name: tenuto.tool(function, name="...")')
        super().__init__("worker", name, options)
        self.function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type) -> "FunctionTool[..., R]":
        """A method stays a method."""
        return FunctionTool(self.function.__get__(instance, owner), self.name, self._options)

    def config(self, functions: Functions) -> Json:
        handler = functions.add(self.name, self.function, self._options.get("description"))
        config = super().config(functions)
        config["config"]["taskName"] = handler.name
        return {"description": handler.description, "inputSchema": handler.input_schema} | config


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> FunctionTool[P, R]: ...


@overload
def tool(
    function: Callable[P, R], /, *, name: str = "", **options: Unpack[ToolOptions]
) -> FunctionTool[P, R]: ...
@overload
def tool(*, name: str = "", **options: Unpack[ToolOptions]) -> _Decorator: ...
def tool(function: Any = None, /, *, name: str = "", **options: Unpack[ToolOptions]) -> Any:
    """Give a function a tool's settings. With none to give, list the function as it is."""
    if function is None:
        return partial(tool, name=name, **options)
    if isinstance(function, FunctionTool):
        return FunctionTool(function.function, name or function.name, function._options | options)
    return FunctionTool(function, name, options)


class HTTP(Tool):
    """One request. `parameters` is a model, a dataclass or a JSON Schema."""

    def __init__(
        self,
        name: str,
        url: str,
        *,
        method: str | None = None,
        parameters: type | Json | None = None,
        path_template: str | None = None,
        query_params: Sequence[str] | None = None,
        body_param: str | None = None,
        headers: Mapping[str, str] | None = None,
        accept: str | Sequence[str] | None = None,
        content_type: str | None = None,
        argument_styles: Mapping[str, Parameter] | None = None,
        field_styles: Mapping[str, Style] | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        settings = {
            "url": url,
            "method": method,
            "pathTemplate": path_template,
            "queryParams": query_params,
            "bodyParam": body_param,
            "headers": headers,
            "accept": accept,
            "contentType": content_type,
            "argumentStyles": argument_styles,
            "fieldStyles": field_styles,
        }
        super().__init__("http", name, options, settings, parameters)


class MCP(Tool):
    """The tools of an MCP server.

    Give its `url`, a `server` that the operator named, or a `command` for this process to run.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        server: str | None = None,
        command: str | Path | None = None,
        args: Sequence[str | Path] = (),
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        name: str = "mcp",
        headers: Mapping[str, str] | None = None,
        tool_names: Sequence[str] | None = None,
        max_tools: int | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        settings = {"headers": headers, "tool_names": tool_names, "max_tools": max_tools}
        super().__init__("mcp", name, options, settings | {"server_url": url, "server": server})
        self._process = None
        with located(f"Tool '{name}'"):
            if [url, server, command].count(None) != 2:
                raise InvalidError("give one of `url`, `server` and `command`")
            if command is not None:
                with located("`args`"):
                    words = [str(each) for each in listed(args)]
                folder = None if cwd is None else str(cwd)
                self._process = stdio_server(str(command), words, dict(env or {}), folder)
            elif args or env or cwd:
                raise InvalidError("`args`, `env` and `cwd` need a `command`")

    def config(self, functions: Functions) -> Json:
        config = super().config(functions)
        if self._process:
            # An agent's servers may all have the default name.
            names = (f"{functions.agent}.{self.name}{n if n > 1 else ''}" for n in count(1))
            name = next(each for each in names if TASK_PREFIX + each not in functions.found)
            functions.include({TASK_PREFIX + name: NamedServer(name, self._process)})
            config["config"]["server"] = name
        return config


class API(Tool):
    """The operations in an OpenAPI, Swagger or Postman description."""

    def __init__(
        self,
        url: str,
        *,
        name: str = "api",
        headers: Mapping[str, str] | None = None,
        tool_names: Sequence[str] | None = None,
        max_tools: int | None = None,
        allowed_origins: Sequence[str] | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        settings = {"headers": headers, "tool_names": tool_names, "max_tools": max_tools}
        settings |= {"url": url, "allowed_origins": allowed_origins}
        super().__init__("api", name, options, settings)


class Human(Tool):
    """A question to a person, which pauses the run."""

    def __init__(
        self,
        name: str = "ask",
        *,
        parameters: type | Json | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        super().__init__("human", name, options, None, parameters)


class Files(Tool):
    """Texts that the model can read by their paths."""

    def __init__(
        self, texts: Mapping[str, str], *, name: str = "read_file", **options: Unpack[ToolOptions]
    ) -> None:
        path = {"type": "string", "enum": list(texts)}
        schema = {"type": "object", "properties": {"path": path}, "required": ["path"]}
        super().__init__("files", name, options, {"texts": texts}, schema)


class Messages(Tool):
    """Takes the messages that are posted to the run."""

    def __init__(
        self,
        name: str = "take_messages",
        *,
        batch_size: int = 1,
        blocking: bool = True,
        **options: Unpack[ToolOptions],
    ) -> None:
        settings = {"batchSize": batch_size, "blocking": blocking}
        super().__init__("pull_workflow_messages", name, options, settings)


class WorkerTool(Tool):
    """A task for a worker elsewhere. With `allowed_commands`, it is a `cli` tool."""

    def __init__(
        self,
        name: str,
        *,
        parameters: type | Json | None = None,
        task_name: str | None = None,
        allowed_commands: Sequence[str] | None = None,
        stateful: bool = False,
        **options: Unpack[ToolOptions],
    ) -> None:
        kind = "worker" if allowed_commands is None else "cli"
        settings = {"taskName": task_name, "allowedCommands": allowed_commands}
        super().__init__(kind, name, options, settings, parameters)
        self._fields["stateful"] = stateful


class AgentTool(Tool):
    """Another agent, or the name of a deployed agent or of a workflow."""

    def __init__(
        self,
        agent: Declared | str,
        *,
        name: str = "",
        retry_count: int | None = None,
        retry_delay_seconds: int | None = None,
        optional: bool | None = None,
        worker_names: Sequence[str] | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        self._agent = agent
        settings: Json = {"retryCount": retry_count, "retryDelaySeconds": retry_delay_seconds}
        settings |= {"optional": optional, "workerNames": worker_names}
        request = {"type": "string", "description": "What to ask of the agent."}
        schema = {"type": "object", "properties": {"request": request}, "required": ["request"]}
        name = name or (agent if isinstance(agent, str) else agent.name)
        super().__init__("agent_tool", name, options, settings, schema)

    def config(self, functions: Functions) -> Json:
        config = super().config(functions)
        if isinstance(self._agent, str):
            config["config"]["workflowName"] = self._agent
            return config
        functions.include(self._agent.functions())
        functions.limit(self._agent.task_defs())
        child = config["config"]["agentConfig"] = self._agent.config()
        return {"description": child.get("description", "")} | config


def as_tool(given: Tool | Declared | Callable[..., Any]) -> Tool:
    if isinstance(given, Declared):
        return AgentTool(given)
    return given if isinstance(given, Tool) else FunctionTool(given, "", {})
