"""What a chat task is told of the run so far: its own earlier passes, and its participants."""

from typing import Literal

from tenuto.model.codec import Json, within_limits
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.wire import Wire, convert
from tenuto.rules.tasks.run import Run

_NOT_RUN = {"error": "The tool was not run"}


class _Participants(Wire):
    participants: dict[str, Literal["system", "user", "assistant"]] = {}


def add_history(run: Run, chat: TaskRecord) -> None:
    """It goes beside `messages`, not into them, so `promptVariables` never reads it."""
    roles = convert(chat.input, _Participants).participants
    if not roles and not chat.iteration:
        return
    own = chat.plain_ref
    history: list[Json] = []
    awaited: dict[str, Json] = {}  # calls whose results are yet to be found, by reference
    for task in run.tasks.values():
        if not task.ended or task.retried:
            continue
        ref = task.plain_ref
        if (call := awaited.pop(ref, None)) is not None:
            failed = {"error": task.reason or f"The call ended as {task.status}"}
            call["output"] = task.output if task.status is TaskStatus.COMPLETED else failed
        elif task.status is not TaskStatus.COMPLETED:
            continue
        elif ref == own and (calls := _calls(task)):
            answers: list[Json] = [call | {"output": _NOT_RUN} for call in calls]
            awaited = {answer["taskReferenceName"]: answer for answer in answers}
            said = task.output.get("result") or ""
            history.append({"role": "tool_call", "message": said, "toolCalls": calls})
            history.append({"role": "tool", "toolCalls": answers})
        elif ref == own or ref in roles:
            role = "assistant" if ref == own else roles[ref]
            history.append({"role": role, "message": task.output.get("result", task.output)})
    if history:
        chat.input = within_limits(chat.input | {"history": history})


def _calls(task: TaskRecord) -> list[Json]:
    """A worker may have written this output, so its shape is not a given."""
    calls = convert(task.output.get("toolCalls") or [], list[Json])
    return [call for call in calls if isinstance(call.get("taskReferenceName"), str)]
