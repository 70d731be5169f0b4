"""A guardrail's patterns. Python's own engine can take for ever, so it runs in a child process."""

from tenuto.clients.scripts import Scripts
from tenuto.model.errors import InvalidError
from tenuto.model.guardrails import RegexSearchInput
from tenuto.model.handlers import Context
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.model.wire import convert


class RegexSearch:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            given = convert(task.input_data, RegexSearchInput)
            owner = task.workflow_instance_id
            matches = await self._scripts.search(given.patterns, given.content, owner)
        except InvalidError as error:
            return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=str(error))
        return task.result(TaskStatus.COMPLETED, {"matched": any(matches)})
