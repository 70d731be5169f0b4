"""The script of a SWITCH, a DECISION or a DO_WHILE."""

from tenuto.clients.scripts import Scripts
from tenuto.model.handlers import Context
from tenuto.model.scripts import ScriptError
from tenuto.model.tasks import Task, TaskResult, TaskStatus


class Condition:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def run(self, task: Task, context: Context) -> TaskResult:
        source, bindings = task.input_data["source"], task.input_data["bindings"]
        try:
            value = await self._scripts.javascript(source, bindings, task.workflow_instance_id)
        except ScriptError as error:
            return task.result(TaskStatus.FAILED, reason=str(error))
        return task.result(TaskStatus.COMPLETED, {"result": value})
