"""The AGENT task's output on the a2a branch."""

from tenuto.handlers.agent.execution import ConductorAgentState as State
from tenuto.handlers.agent.following import Branch, PollResult
from tenuto.model.codec import Json, within_limits, without_nulls
from tenuto.model.errors import located
from tenuto.model.tasks import TaskStatus

A2A = Branch(
    start_time="a2aStartedAt",
    poll_failures="a2aPollFailures",
    agent="A2A agent",
    subject="the remote agent",
    call_failed="Failed to call agent",
)

_RUNNING = (State.RUNNING, TaskStatus.IN_PROGRESS)
_SETTLED = {
    "input-required": (State.WAITING, TaskStatus.COMPLETED),
    "auth-required": (State.WAITING, TaskStatus.COMPLETED),
    "completed": (State.COMPLETED, TaskStatus.COMPLETED),
    "message": (State.COMPLETED, TaskStatus.COMPLETED),
    "failed": (State.FAILED, TaskStatus.FAILED),
    "rejected": (State.FAILED, TaskStatus.FAILED),
    "canceled": (State.CANCELED, TaskStatus.CANCELED),
}


def execution_state(reply: Json) -> State:
    return _SETTLED.get(_state(reply), _RUNNING)[0]


def poll_result(reply: Json, saved: Json) -> PollResult:
    """The output, updated from a remote task or a direct message."""
    state, direct = _state(reply), reply["kind"] == "message"
    execution, status = _SETTLED.get(state, _RUNNING)
    output = saved | without_nulls({
        "state": state,
        "executionState": execution.value,
        "taskId": reply.get("taskId" if direct else "id"),
        "contextId": reply.get("contextId"),
        A2A.poll_failures: 0,
    })  # fmt: skip
    if execution is State.RUNNING:
        return PollResult(status, output)

    message = reply if direct else reply["status"].get("message")
    artifacts = None if direct else reply.get("artifacts")
    said = _text(message) if message else ""
    made = "\n".join(filter(None, map(_text, artifacts or [])))
    # Before completion, prefer the question or the failure's cause to partial artifacts.
    text = (made or said) if execution is State.COMPLETED else (said or made)
    output |= without_nulls({
        "waiting": execution is State.WAITING or None,
        "text": text or None,
        "task": None if direct else reply,
        "agentMessage": message,
        "artifacts": artifacts,
    })  # fmt: skip
    reason = {
        State.FAILED: f"Remote agent task ended in state '{state}': {text}",
        State.CANCELED: f"Remote agent task was canceled: {text}",
    }.get(execution, "")
    with located("The agent's result is too large"):
        return PollResult(status, within_limits(output), reason.removesuffix(": "))


def _state(reply: Json) -> str:
    return "message" if reply["kind"] == "message" else str(reply["status"]["state"])


def _text(holder: Json) -> str:
    """Streamed chunks are stored as parts, so nothing may be put between two."""
    return "".join(part.get("text") or "" for part in holder["parts"])
