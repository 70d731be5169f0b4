"""The a2a branch: send one message to a remote agent, then follow the task that it makes.

Once that task's id is in the output, nothing is sent again: whatever breaks, polling takes over.
"""

import asyncio
import logging
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial

import aiohttp
from msgspec.structs import replace

from tenuto.clients.a2a import replies
from tenuto.clients.a2a.peer import Peer, within
from tenuto.clients.a2a.requests import Push
from tenuto.handlers.agent.a2a_request import A2ARequest
from tenuto.handlers.agent.a2a_results import A2A, execution_state, poll_result
from tenuto.handlers.agent.execution import ConductorAgentState as State
from tenuto.handlers.agent.following import Follower, PollResult
from tenuto.handlers.agent.late_replies import LateReplies
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, TenutoError, UnavailableError
from tenuto.model.handlers import Context
from tenuto.model.interruption import until
from tenuto.model.tasks import Task, TaskResult, TaskStatus

log = logging.getLogger(__name__)

CALL_SECONDS = 30
SEND_SECONDS = 600  # limit on the wait for the first event; pings do not extend it
QUIET_STREAM_SECONDS = 120  # then polling takes over
# For a call at or past the deadline, which must not keep the task from ending.
HURRIED_SECONDS = 2


class A2ADelegate:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        clock: Callable[[], int],
        callback_url: str,
        draining: asyncio.Event,
    ) -> None:
        self._session = session
        self._clock = clock
        self._callback_url = callback_url.rstrip("/")
        self._draining = draining
        self._late = LateReplies()

    async def run(self, task: Task, context: Context) -> TaskResult:
        request = A2ARequest.of(task)
        peer = request.peer(self._session, task)
        saved = task.output_data
        if "taskId" in saved:
            return await self._follower(task, request, peer, saved).follow(saved)

        message = request.outgoing(f"a2a-{context.idempotency_key}")
        saved = {A2A.start_time: task.start_time or self._clock()} | saved
        if push := self._push(task, request):
            saved |= {"pushToken": push.token}
            await context.checkpoint(saved)  # a push may arrive before the reply
        events = peer.send(message, request.history_length, push, streaming=request.streaming)
        patience = min(task.response_timeout_seconds or SEND_SECONDS, SEND_SECONDS)
        try:
            async with within(min(self._seconds_left(request, saved), patience)):
                first = await self._late.first(context.idempotency_key, events)
            if first is None:
                raise UnavailableError("the stream ended before its first event")
        except TenutoError as error:
            return self._not_sent(task, request, saved, error)

        async with aclosing(events):
            saved = saved | {"a2aVersion": peer.version}
            if not peer.pushes:
                saved.pop("pushToken", None)
            reply = replies.updated(None, first)
            # The reply to an answer may show the task as it was, still asking the old question.
            stale = request.continued_task and first["kind"] == "task"
            if stale and execution_state(reply) is State.WAITING:
                reply = reply | {"status": {"state": "working"}}
            if execution_state(reply) is State.RUNNING:
                saved = poll_result(reply, saved).output
                await context.checkpoint(saved)
                reply = await self._read_on(events, reply, self._seconds_left(request, saved))
        seen = poll_result(reply, saved)
        if seen.status is not TaskStatus.IN_PROGRESS:
            return task.result(seen.status, seen.output, seen.reason)
        # If an answer only leads to another question, there may be no push.
        follower = self._follower(task, request, peer, {} if stale else saved)
        return follower.reschedule(seen.output) or await follower.follow(seen.output)

    async def cancel(self, task: Task, context: Context) -> None:
        request = A2ARequest.of(task)
        task_id = task.output_data.get("taskId") or request.continued_task
        task_id = task_id or await self._late.task_id(context.idempotency_key)
        if task_id:
            async with within(CALL_SECONDS):
                await request.peer(self._session, task).cancel(task_id)

    def _push(self, task: Task, request: A2ARequest) -> Push | None:
        if not request.push_notification or request.streaming:
            return None
        if not self._callback_url:
            log.warning(
                "Task %s polls: pushNotification needs a server with TENUTO_PUBLIC_URL",
                task.task_id,
            )
            return None
        token = task.output_data.get("pushToken") or secrets.token_urlsafe(32)
        return Push(f"{self._callback_url}/api/a2a/callback/{task.task_id}", token)

    def _not_sent(
        self, task: Task, request: A2ARequest, saved: Json, error: TenutoError
    ) -> TaskResult:
        if isinstance(error, InvalidError):
            return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, saved, A2A.failed(error))
        # The request may have arrived, so if the task ends here a cancel must be sent.
        saved = saved | {"state": "unknown"}
        if self._seconds_left(request, saved) < 1:
            return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, saved, A2A.too_late(request))
        return task.result(TaskStatus.FAILED, saved, A2A.failed(error))

    async def _read_on(self, events: AsyncGenerator[Json], reply: Json, seconds: float) -> Json:
        """The task when it settles, or as it stood when its stream ended or broke.

        A host that drains leaves the stream, since any other can follow the task by polling.
        """
        with suppress(TenutoError):
            async with (
                until(self._draining),
                within(seconds),
                within(QUIET_STREAM_SECONDS) as quiet,
            ):
                async for event in events:
                    quiet.reschedule(asyncio.get_running_loop().time() + QUIET_STREAM_SECONDS)
                    reply = replies.updated(reply, event)
                    if execution_state(reply) is not State.RUNNING or event.get("final"):
                        break
        return reply

    def _follower(self, task: Task, request: A2ARequest, peer: Peer, saved: Json) -> Follower:
        if "pushToken" in saved:
            request = replace(request, poll_interval_seconds=request.push_backstop_poll_seconds)
        poll = partial(self._poll, request, peer)
        return Follower(task, A2A, request, self._clock, poll, partial(self._stop, peer))

    async def _poll(self, request: A2ARequest, peer: Peer, saved: Json) -> PollResult:
        seconds = min(max(self._seconds_left(request, saved), HURRIED_SECONDS), CALL_SECONDS)
        async with within(seconds):
            return poll_result(await peer.get(saved["taskId"], request.history_length), saved)

    async def _stop(self, peer: Peer, saved: Json, _reason: str) -> None:
        async with within(HURRIED_SECONDS):
            await peer.cancel(saved["taskId"])

    def _seconds_left(self, request: A2ARequest, saved: Json) -> float:
        return (A2A.deadline(request, saved) - self._clock()) / 1000
