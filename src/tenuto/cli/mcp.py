"""`tenuto mcp`: stdio on one side, and a server's /mcp on the other, where the runs live."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from itertools import count
from typing import Any

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp_types.version import LATEST_MODERN_VERSION, MODERN_PROTOCOL_VERSIONS

from tenuto.clients.http import header_safe
from tenuto.clients.rest import api_url, login_from
from tenuto.model.errors import located

Context = ServerRequestContext[Any]
Reply = types.CallToolResult | types.InputRequiredResult

_TIMEOUT = httpx2.Timeout(60, connect=10)


def relay(server: str) -> None:
    with located("--server"):
        url = api_url(server).parent / "mcp"
    login = login_from(os.environ)
    headers = {"Authorization": f"Bearer {header_safe(login.secret)}"} if login else {}
    asyncio.run(_Relay(str(url), str(url.with_user(None)), headers).serve())


class _Relay:
    def __init__(self, url: str, address: str, headers: dict[str, str]) -> None:
        self._url, self._address, self._headers = url, address, headers

    async def serve(self) -> None:
        server = Server(
            "tenuto", version=version("tenuto"), on_list_tools=self._list, on_call_tool=self._call
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, _: Context, __: object) -> types.ListToolsResult:
        async with self._connected(has_forms=False) as client:
            return types.ListToolsResult(tools=(await client.list_tools()).tools)

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> Reply:
        session, steps = context.session, count(1)
        modes = session.client_capabilities.elicitation if session.client_capabilities else None
        has_forms = modes is not None and (modes.form is not None or modes.url is None)
        state, answers, last_heard = params.request_state, params.input_responses, ""

        async def report(progress: float, total: float | None, message: str | None) -> None:
            nonlocal last_heard
            last_heard = message or ""
            await session.report_progress(next(steps), message=message)

        while True:
            try:
                async with self._connected(has_forms=has_forms) as client:
                    reply = await client.session.call_tool(
                        params.name,
                        params.arguments,
                        progress_callback=report,
                        input_responses=answers,
                        request_state=state,
                        allow_input_required=True,
                    )
            except MCPError as error:
                if not last_heard:
                    raise
                text = f"{error}. The last report: {last_heard}. Follow it with tenuto_result."
                return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
            if isinstance(reply, types.CallToolResult):
                return reply
            if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return reply
            asked = (reply.input_requests or {}).items()
            state, answers = (
                reply.request_state,
                {k: await _ask(context, form) for k, form in asked},
            )

    @asynccontextmanager
    async def _connected(self, *, has_forms: bool) -> AsyncIterator[Client]:
        """One for each request, so that the server may start later, or restart."""
        refusals: list[str] = []

        async def note_refusal(response: httpx2.Response) -> None:
            if response.is_error:
                await response.aread()
                with suppress(ValueError, LookupError, TypeError):  # the SDK reads its own errors
                    message = response.json()["message"]
                    is_off = response.status_code == httpx2.codes.NOT_FOUND
                    refusals.append("Start the server with --mcp" if is_off else message)

        try:
            async with (
                httpx2.AsyncClient(
                    headers=self._headers,
                    timeout=_TIMEOUT,
                    trust_env=False,
                    event_hooks={"response": [note_refusal]},
                ) as http,
                Client(
                    streamable_http_client(self._url, http_client=http),
                    mode=LATEST_MODERN_VERSION,
                    elicitation_callback=_dismiss if has_forms else None,
                    validate_tool_results=False,
                ) as client,
            ):
                yield client
        except* (MCPError, httpx2.HTTPError) as group:
            cause: BaseException = group
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            code = cause.code if isinstance(cause, MCPError) else types.INTERNAL_ERROR
            why = refusals[-1] if refusals else str(cause) or type(cause).__name__
            raise MCPError(code, f"{self._address}: {why}") from cause


async def _ask(context: Context, form: types.InputRequest) -> types.InputResponse:
    """Before 2026-07-28, a form is a request of the server's own."""
    assert isinstance(form.params, types.ElicitRequestFormParams)
    with suppress(MCPError):  # the pause then stays in the inbox
        return await context.session.elicit_form(
            form.params.message, form.params.requested_schema, context.request_id
        )
    return types.ElicitResult(action="cancel")


async def _dismiss(context: object, params: object) -> types.ElicitResult:
    """The SDK declares elicitation only if it has a callback. Forms go through `_call`."""
    return types.ElicitResult(action="cancel")
