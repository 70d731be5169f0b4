"""What each method does. A result is one JSON value, or a stream of them."""

from collections.abc import AsyncIterator

from tenuto.api.a2a import params
from tenuto.api.a2a.versions import V0_3, Operation, Version
from tenuto.api.sse import HEARTBEAT_SECONDS
from tenuto.model.a2a import ENDED, Code, RpcError, State, with_json_names
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError
from tenuto.model.wire import convert
from tenuto.services.a2a.tasks import ServedTasks

LONGEST_WAIT_SECONDS = 50  # proxies commonly give up on a silent request after a minute

Stream = AsyncIterator[Json | None]  # None is a heartbeat


class Methods:
    def __init__(self, tasks: ServedTasks, version: Version) -> None:
        self._tasks, self._version = tasks, version

    async def call(self, operation: Operation, given: object) -> Json | Stream:
        given = with_json_names(given)
        match operation:
            case Operation.SEND | Operation.STREAM:
                streaming = operation is Operation.STREAM
                return await self._send(convert(given, params.SendParams), streaming)
            case Operation.GET:
                return await self._get(convert(given, params.TaskParams))
            case Operation.LIST:
                return await self._list(convert(given, params.ListParams))
            case Operation.CANCEL:
                task = await self._tasks.cancel(convert(given, params.TaskParams).id)
                return self._version.task(task)
            case Operation.SUBSCRIBE:
                return await self._subscribe(convert(given, params.TaskParams))
            case Operation.PUSH_CONFIG:
                raise params.no_push()
            case Operation.EXTENDED_CARD:
                raise RpcError(self._version.no_extended_card, "This agent has no extended card")

    async def _send(self, given: params.SendParams, streaming: bool) -> Json | Stream:
        wanted = params.checked(given.configuration)
        try:
            task = await self._tasks.send(params.incoming(given.message, self._version))
        except ConflictError as error:
            raise RpcError(self._version.task_has_ended, str(error)) from error
        if streaming:
            return self._stream(self._trimmed(task, wanted.history_length), _is_working(task))
        if wanted.waits:
            task = await self._tasks.settled(task["id"], LONGEST_WAIT_SECONDS)
        return self._version.event(self._trimmed(task, wanted.history_length))

    async def _get(self, given: params.TaskParams) -> Json:
        task = await self._tasks.get(given.id)
        return self._version.task(self._trimmed(task, given.history_length))

    async def _list(self, given: params.ListParams) -> Json:
        page = await self._tasks.list(params.task_query(given))
        for task in page.tasks:
            artifacts = task.pop("artifacts", [])
            if given.include_artifacts:
                task["artifacts"] = artifacts
        trimmed = (self._trimmed(task, given.history_length) for task in page.tasks)
        return {
            "tasks": [self._version.task(task) for task in trimmed],
            "nextPageToken": page.next_token,
            "pageSize": given.page_size,
            "totalSize": page.total,
        }

    async def _subscribe(self, given: params.TaskParams) -> Stream:
        task = await self._tasks.get(given.id)
        if self._version is V0_3:
            return self._stream(task, _is_working(task))
        if (state := task["status"]["state"]) in ENDED:
            raise RpcError(Code.UNSUPPORTED_OPERATION, f"Task {given.id} is {state}: use GetTask")
        # If it needs input, wait for the result of the answer.
        return self._stream(task, follow=True)

    async def _stream(self, task: Json, follow: bool) -> Stream:
        """The task as it is, then its changes until it ends or asks for input."""
        event, ids = self._version.event, {"taskId": task["id"], "contextId": task["contextId"]}

        def status_update(now: Json) -> Json:
            status = {"status": now["status"], "final": not _is_working(now)}
            return event({"kind": "status-update"} | ids | status)

        yield event(task)
        if not follow:
            if self._version is V0_3:  # whose clients look for a `final` event
                yield status_update(task)
            return
        async for now in self._tasks.changes(task, HEARTBEAT_SECONDS):
            if now is None:
                yield None
                continue
            for artifact in now.get("artifacts", ()):
                whole = {"artifact": artifact, "lastChunk": True}
                yield event({"kind": "artifact-update"} | ids | whole)
            yield status_update(now)
            if not _is_working(now):
                return

    def _trimmed(self, task: Json, length: int | None) -> Json:
        """A `historyLength` of 0 means no history in 1.0, but no limit in 0.3."""
        if length:
            return task | {"history": task["history"][-length:]}
        if length is None or self._version is V0_3:
            return task
        return {key: value for key, value in task.items() if key != "history"}


def _is_working(task: Json) -> bool:
    return bool(task["status"]["state"] == State.WORKING)
