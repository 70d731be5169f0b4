"""The SDK runs a tool's guardrails inside its worker too. These are the signs that it leaves."""

from tenuto.model.codec import Json
from tenuto.model.guardrails import Guardrail
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus

_BLOCKED = {"input": "Blocked by guardrail '{}': ", "output": "Output blocked by guardrail '{}': "}
_RAISED = {
    "input": "Tool guardrail '{}' blocked execution: ",
    "output": "Tool guardrail '{}' failed: ",
}


def blocked_output(guardrail: Guardrail, message: str) -> Json:
    return {"error": _BLOCKED[guardrail.position].format(guardrail.name) + message, "blocked": True}


def complaint(task: TaskRecord, guardrail: Guardrail) -> str | None:
    """The guardrail's message, if it has already turned down this call or its result."""
    if task.status is not TaskStatus.COMPLETED:
        said, signs = task.reason, _RAISED
    elif task.output.get("blocked") is True:
        said, signs = str(task.output.get("error")), _BLOCKED
    else:
        return None
    sign = signs[guardrail.position].format(guardrail.name)
    return said.removeprefix(sign) if said.startswith(sign) else None


def turned_down(task: TaskRecord, guardrails: list[Guardrail]) -> bool:
    return any(complaint(task, guardrail) is not None for guardrail in guardrails)
