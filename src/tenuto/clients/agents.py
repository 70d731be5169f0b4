"""AgentClient over HTTP, for Tenuto's agent runtime or Conductor's.

Conductor ignores our headers: it keeps no owner, and cannot tell a repeated answer from a new one.
"""

from collections.abc import AsyncIterator

import msgspec

from tenuto.clients.http import header_safe
from tenuto.clients.rest import Rest
from tenuto.model import agent_client
from tenuto.model.agent_client import AgentStarted, AgentStartRequest, AgentStatus, Owner
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError, UnavailableError
from tenuto.model.limits import MAX_REASON_CHARS


class HttpAgentClient:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    async def compile(self, request: AgentStartRequest) -> agent_client.AgentCompiled:
        reply = await self._rest.call("POST", "agent", "compile", body=_body(request))
        return self._rest.decode(reply, agent_client.AgentCompiled)

    async def deploy(self, request: AgentStartRequest) -> agent_client.AgentDeployed:
        reply = await self._rest.call("POST", "agent", "deploy", body=_body(request))
        return self._rest.decode(reply, agent_client.AgentDeployed)

    async def start(
        self, request: AgentStartRequest, *, owner: Owner | None = None
    ) -> AgentStarted:
        body, headers = _body(request), _headers(owner)
        reply = await self._rest.call("POST", "agent", "start", body=body, headers=headers)
        return self._rest.decode(reply, AgentStarted)

    async def status(self, execution_id: str) -> AgentStatus:
        """Only AGENT tasks and their sweep ask, so no caller has seen a pause for this."""
        query = {"peek": "true"}
        reply = await self._rest.call("GET", "agent", execution_id, "status", query=query)
        return self._rest.decode(reply, AgentStatus)

    async def search(self, query: agent_client.AgentSearch) -> agent_client.SearchResult:
        filters = msgspec.to_builtins(query)
        reply = await self._rest.call("GET", "agent", "executions", query=filters)
        return self._rest.decode(reply, agent_client.SearchResult)

    async def respond(
        self, execution_id: str, answer: Json, *, key: str = "", owner: Owner | None = None
    ) -> int | None:
        async with self._rest.request(
            "POST", "agent", execution_id, "respond", body=answer, headers=_headers(owner, key)
        ) as response:
            answered = response.headers.get(agent_client.ANSWERED_AT_HEADER, "")
        return int(answered) if answered.isdecimal() else None

    async def stop(self, execution_id: str) -> None:
        await self._rest.call("POST", "agent", execution_id, "stop", body={})

    async def signal(self, execution_id: str, message: str) -> None:
        await self._rest.call("POST", "agent", execution_id, "signal", body={"message": message})

    async def cancel(
        self, execution_id: str, reason: str = "", *, owner: Owner | None = None
    ) -> None:
        query, headers = {"reason": reason[:MAX_REASON_CHARS]}, _headers(owner)
        try:
            await self._rest.call(
                "DELETE", "agent", execution_id, "cancel", query=query, headers=headers
            )
        except ConflictError:  # the run has already completed, which is not an error here
            if owner is None:
                raise

    async def stream(self, execution_id: str, last_event_id: int = 0) -> AsyncIterator[Json]:
        """A stream that breaks raises `UnavailableError`. Ask again from the last id seen."""
        headers = {"Last-Event-ID": str(last_event_id)} if last_event_id else {}
        async with self._rest.request(
            "GET", "agent", "stream", execution_id, headers=headers
        ) as response:
            pending = bytearray()  # aiohttp's own lines are too short for a large tool result
            async for part in response.content.iter_any():
                pending += part
                if b"\n" in part:
                    *lines, pending = pending.split(b"\n")
                    for line in lines:
                        if line.startswith(b"data:"):
                            yield self._rest.decode(bytes(line[5:]), Json)
            if pending:
                raise UnavailableError(f"The stream of {execution_id} ended within an event")


def _body(request: AgentStartRequest) -> AgentStartRequest:
    """Leaves out the fields that a subclass adds: the runtime does not use them."""
    names = AgentStartRequest.__struct_fields__
    return AgentStartRequest(**{name: getattr(request, name) for name in names})


def _headers(owner: Owner | None, key: str = "") -> dict[str, str]:
    values = {
        agent_client.KEY_HEADER: key,
        agent_client.OWNER_HEADER: f"{owner.workflow_id}/{owner.task_id}" if owner else "",
    }
    return {name: header_safe(value) for name, value in values.items() if value}
