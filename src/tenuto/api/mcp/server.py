"""Listing and calling tools.

A model chooses a call's name and arguments, so neither can answer a pause. Answers come only in
`inputResponses`, which the client fills from its user. `requestState` is a run's id and needs no
seal: it is checked as the argument of `tenuto_result` is, and reaches nothing more.
"""

import logging
from importlib.metadata import version
from typing import Annotated, Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from msgspec import Meta

from tenuto.api.mcp.forms import form_for, response_in
from tenuto.model.codec import Json, as_text, storable, whole_characters
from tenuto.model.errors import ConflictError, ForbiddenError, InvalidError, TenutoError
from tenuto.model.labels import checked
from tenuto.model.wire import Label, Wire, convert
from tenuto.model.workflows import WorkflowStatus
from tenuto.services.mcp.runs import CallerRuns, Standing
from tenuto.services.mcp.tools import CANCEL_TOOL, RESULT_TOOL

log = logging.getLogger(__name__)

Context = ServerRequestContext[Any]
Reply = types.CallToolResult | types.InputRequiredResult

WAIT_SECONDS = 45  # the TypeScript client gives up after 60

_VERSION = version("tenuto")
_RUN_ID = {"runId": {"type": "string"}}
_WAIT = {"waitSeconds": {"type": "integer", "minimum": 0, "maximum": WAIT_SECONDS}}
_OWN_TOOLS = [
    types.Tool(
        name=RESULT_TOOL,
        description="Waits for a run that another tool started, and gives its result.",
        input_schema={"type": "object", "properties": _RUN_ID | _WAIT, "required": ["runId"]},
    ),
    types.Tool(
        name=CANCEL_TOOL,
        description="Ends a run that another tool started.",
        input_schema={"type": "object", "properties": _RUN_ID, "required": ["runId"]},
    ),
]


class _AboutRun(Wire):
    run_id: Label
    wait_seconds: Annotated[int, Meta(ge=0, le=WAIT_SECONDS)] = WAIT_SECONDS


def server_for(runs: CallerRuns) -> Server[Any]:
    async def list_tools(_: Context, __: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=name, description=tool.description, input_schema=tool.schema)
            for name, tool in (await runs.tools()).items()
        ]
        return types.ListToolsResult(tools=[*tools, *_OWN_TOOLS])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Reply:
        call = _Call(runs, context, params)
        try:
            return await call.reply()
        except TenutoError as error:
            return call.failure(str(error))
        except MCPError:
            raise
        except Exception:
            log.exception("An MCP call to %r failed", params.name)
            return call.failure("Tenuto failed unexpectedly. The server's log has the details")

    return Server("tenuto", version=_VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


class _Call:
    def __init__(
        self, runs: CallerRuns, context: Context, params: types.CallToolRequestParams
    ) -> None:
        self._runs, self._session, self._params = runs, context.session, params
        self._run_id = ""  # once the run is known to be there
        self._left_open: set[str] = set()  # pauses that the user has just been asked about
        self._notes: list[str] = []

    async def reply(self) -> Reply:
        name, seconds = self._params.name, WAIT_SECONDS
        if name in (RESULT_TOOL, CANCEL_TOOL):
            about = _about(self._params.arguments or {})
            run_id, seconds = about.run_id, about.wait_seconds
        elif self._params.request_state is not None:
            run_id = _about({"runId": self._params.request_state}).run_id
        else:
            run_id = self._run_id = await self._start()
        if name == CANCEL_TOOL:
            await self._runs.cancel(run_id)
            return _result(await self._runs.standing(run_id), [], is_error=False)
        if self._params.input_responses:
            await self._take_answers(await self._runs.standing(run_id))
        return await self._follow(run_id, seconds)

    def failure(self, message: str) -> types.CallToolResult:
        lines = [message, _how_to_go_on(self._run_id)] if self._run_id else [message]
        return types.CallToolResult(content=_content(lines), is_error=True)

    async def _start(self) -> str:
        tool = (await self._runs.tools()).get(self._params.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {self._params.name}")
        # Not among the arguments, which the caller's model writes.
        labels = checked((self._params.meta or {}).get("tenuto/labels", {}))
        return await self._runs.start(tool, self._params.arguments or {}, labels)

    async def _take_answers(self, run: Standing) -> None:
        self._run_id = run.id
        still_open = {pause["id"]: pause for pause in run.pauses}
        for pause_id, result in (self._params.input_responses or {}).items():
            pause = still_open.get(pause_id)
            if pause is None:
                self._notes.append(f"The user's answer was not taken: {pause_id} is not open.")
                continue
            self._left_open.add(pause_id)
            response = (
                response_in(result, pause) if isinstance(result, types.ElicitResult) else None
            )
            try:
                if response is not None:
                    await self._runs.answer(pause, response)
            except (InvalidError, ConflictError, ForbiddenError) as error:
                self._notes.append(f"The user's answer was not taken: {error}")

    async def _follow(self, run_id: str, seconds: float) -> Reply:
        looks = 0
        async for run in self._runs.follow(run_id, seconds):
            self._run_id, looks = run.id, looks + 1
            await self._session.report_progress(looks, message=_progress(run))
            if not (run.is_live and run.pauses):
                continue
            if asking := self._ask(run):
                return asking
            # Only a caller who has been told of the pause waits for the inbox.
            if self._params.name != RESULT_TOOL or self._is_left_open(run):
                break
        has_failed = not run.is_live and run.status is not WorkflowStatus.COMPLETED
        return _result(run, self._notes, is_error=has_failed)

    def _is_left_open(self, run: Standing) -> bool:
        return any(pause["id"] in self._left_open for pause in run.pauses)

    def _ask(self, run: Standing) -> types.InputRequiredResult | None:
        # Before 2026-07-28 capabilities belong to a session, so such a caller has none here.
        capabilities = self._session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        if modes is None or (modes.form is None and modes.url is not None):
            return None
        if self._is_left_open(run):
            return None
        for pause in run.pauses:  # one at a time, since one answer can settle another
            if self._runs.may_answer(pause) and (form := form_for(pause)):
                return types.InputRequiredResult(
                    input_requests={pause["id"]: form}, request_state=run.id
                )
        return None


def _about(arguments: Json) -> _AboutRun:
    unknown: list[str] = []
    about = convert(storable(arguments), _AboutRun, unknown)
    if unknown:
        raise InvalidError(f"This tool takes no `{unknown[0].removeprefix('$.')}`")
    return about


def _status(run: Standing) -> str:
    return "WAITING" if run.is_live and run.pauses else run.status.value


def _progress(run: Standing) -> str:
    step = f", at step {run.tasks}: {run.latest_task}" if run.is_live and run.tasks else ""
    return f"Run {run.id} is {_status(run)}{step}"


def _how_to_go_on(run_id: str) -> str:
    return f"Do not start the run again: call {RESULT_TOOL} with the runId {run_id}."


def _result(run: Standing, notes: list[str], *, is_error: bool) -> types.CallToolResult:
    data: Json = {"runId": run.id, "status": _status(run)}
    if run.status is WorkflowStatus.COMPLETED:
        data["output"] = run.output
        answer = run.output.get("result")
        is_whole = isinstance(answer, str) and (run.is_agent or len(run.output) == 1)
        lines = [as_text(answer if is_whole else run.output)]
    elif run.is_live:
        lines = [f"{_progress(run)}. {_how_to_go_on(run.id)}"]
    else:
        data["reason"] = run.reason
        lines = [f"{_progress(run)}: {run.reason}"]
    if run.pauses:
        data["pauses"] = [{key: pause[key] for key in ("id", "kind")} for pause in run.pauses]
        named = ", ".join(f"{pause['kind']} {pause['id']}" for pause in run.pauses)
        lines.append(f"Tell the user that Tenuto's inbox waits for a person's answer to: {named}.")
    return types.CallToolResult(
        content=_content(lines + notes), structured_content=data, is_error=is_error
    )


def _content(lines: list[str]) -> list[types.ContentBlock]:
    return [types.TextContent(text=whole_characters(line)) for line in lines]
