"""Writing and reading a task's log."""

from collections.abc import Sequence

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import NotFoundError
from tenuto.store import task_logs
from tenuto.store.protocol import Store


class TaskLogs:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def add(self, task_id: str, entries: Sequence[object]) -> None:
        """An entry is text, or Conductor's `{log, createdTime}`."""
        if entries:
            await self._require(task_id)
            await task_logs.append(self._store, task_id, [self._line(entry) for entry in entries])

    async def read(self, task_id: str) -> list[Json]:
        await self._require(task_id)
        lines = await task_logs.read(self._store, task_id)
        return [{"log": line, "taskId": task_id, "createdTime": time} for time, line in lines]

    def _line(self, entry: object) -> tuple[int, str]:
        match entry:
            case {"log": line, "createdTime": int(time)} if 0 < time < 2**63:
                return int(time), as_text(line)
            case {"log": line}:
                return self._store.now(), as_text(line)
            case _:
                return self._store.now(), as_text(entry)

    async def _require(self, task_id: str) -> None:
        if await self._store.execution_of_task(task_id) is None:
            raise NotFoundError(f"No such task found by id: {task_id}")
