"""One call to a model."""

import msgspec

from tenuto.clients.models import ModelError, Models
from tenuto.model.chat import ChatRequest
from tenuto.model.handlers import Context
from tenuto.model.tasks import Task, TaskResult, TaskStatus


class ModelCall:
    def __init__(self, models: Models) -> None:
        self._models = models

    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            request = msgspec.convert(task.input_data, ChatRequest)
        except msgspec.ValidationError as error:
            reason = f"Invalid model request: {error}"
            return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)
        try:
            reply = await self._models.complete(request, context.idempotency_key)
        except ModelError as error:
            if not error.retry:
                return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=error.message)
            result = task.result(TaskStatus.FAILED, reason=error.message)
            result.callback_after_seconds = error.retry_after
            return result
        return task.result(TaskStatus.COMPLETED, {"reply": reply})
