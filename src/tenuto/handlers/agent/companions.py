"""GET_AGENT_CARD and CANCEL_AGENT."""

import aiohttp

from tenuto.clients.a2a.cards import fetch_card
from tenuto.clients.a2a.peer import within
from tenuto.clients.jsonrpc import http_url
from tenuto.handlers.agent.a2a import CALL_SECONDS
from tenuto.handlers.agent.a2a_request import Address
from tenuto.handlers.agent.task import RUNTIME_IS_OFF, is_a2a
from tenuto.model.agent_client import AgentClient, AgentSearch
from tenuto.model.codec import as_text
from tenuto.model.errors import InvalidError, NotFoundError, TenutoError
from tenuto.model.handlers import Context
from tenuto.model.labels import as_pairs
from tenuto.model.scopes import current_scope
from tenuto.model.tasks import Task, TaskResult, TaskStatus


def _seconds_for(task: Task) -> int:
    return min(task.response_timeout_seconds or CALL_SECONDS, CALL_SECONDS)


class GetAgentCard:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            if not is_a2a(task):
                raise InvalidError("only agentType 'a2a' has cards")
            address = Address.of(task)
            if not address.agent_url.strip():
                raise InvalidError("GET_AGENT_CARD requires 'agentUrl'")
            url = http_url(address.agent_url)
            async with within(_seconds_for(task)):
                card = await fetch_card(address.transport(self._session), url)
        except TenutoError as error:
            final = isinstance(error, InvalidError)
            status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if final else TaskStatus.FAILED
            return task.result(status, reason=f"Failed to get the agent's card: {error}")
        return task.result(TaskStatus.COMPLETED, {"agentCard": card})


class CancelAgent:
    def __init__(self, client: AgentClient | None, session: aiohttp.ClientSession) -> None:
        self._client = client
        self._session = session

    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            return await (self._remote_task if is_a2a(task) else self._run)(task)
        except InvalidError as error:
            return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=str(error))

    async def _remote_task(self, task: Task) -> TaskResult:
        address = Address.of(task)
        peer = address.peer(self._session, task)
        if not address.task_id.strip():
            raise InvalidError("CANCEL_AGENT requires 'taskId'")
        try:
            async with within(_seconds_for(task)):
                remote = await peer.cancel(address.task_id)
        except TenutoError as error:
            return _failed(task, error)
        return task.result(TaskStatus.COMPLETED, {"task": remote})

    async def _run(self, task: Task) -> TaskResult:
        execution_id = as_text(task.input_data.get("executionId") or "").strip()
        if not execution_id:
            raise InvalidError("CANCEL_AGENT requires 'executionId'")
        if self._client is None:
            raise InvalidError(RUNTIME_IS_OFF)
        reason = task.input_data.get("reason") or f"Cancelled by {task.workflow_instance_id}"
        try:
            if task.scope and not current_scope.get():
                await _require_in_scope(self._client, execution_id, task.scope)
            await self._client.cancel(execution_id, as_text(reason))
        except TenutoError as error:
            return _failed(task, error)
        return task.result(TaskStatus.COMPLETED, {"executionId": execution_id, "canceled": True})


async def _require_in_scope(client: AgentClient, execution_id: str, scope: dict[str, str]) -> None:
    """A worker's own key reaches every run, so the server would not refuse it."""
    query = AgentSearch(
        sort="startTime:ASC", free_text=execution_id, classifier="agent", label=as_pairs(scope)
    )
    if all(run["executionId"] != execution_id for run in (await client.search(query)).results):
        raise NotFoundError(f"No such execution: {execution_id}")


def _failed(task: Task, error: TenutoError) -> TaskResult:
    return task.result(TaskStatus.FAILED, reason=f"Failed to cancel agent: {error}")
