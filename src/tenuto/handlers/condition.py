"""The script of a SWITCH, a DECISION or a DO_WHILE."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from tenuto.model.codec import Json
from tenuto.model.handlers import Context
from tenuto.model.tasks import Task, TaskResult, TaskStatus


@dataclass(frozen=True, slots=True)
class Condition:
    javascript: Callable[[str, Json], Awaitable[Any]]

    async def run(self, task: Task, context: Context) -> TaskResult:
        value = await self.javascript(task.input_data["source"], task.input_data["bindings"])
        return task.result(TaskStatus.COMPLETED, {"result": value})
