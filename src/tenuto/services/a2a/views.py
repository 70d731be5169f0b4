"""A run as an A2A task."""

from tenuto.model.a2a import State
from tenuto.model.codec import Json, as_text, iso_time
from tenuto.model.records import Execution, Kind, Pause
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import AgentRun, pauses
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.run import WorkflowRun

# A message's id, after this, is the idempotency key of the start or the answer that it made.
KEY_PREFIX = "a2a:"
# Where a workflow finds what is not in a data part.
TEXT, MESSAGE_ID, CONTEXT_ID = "_a2a_text", "_a2a_message_id", "_a2a_context_id"

_QUESTION_KEYS = ("question", "prompt", "message", "text")
_END_STATES = {
    WorkflowStatus.COMPLETED: State.COMPLETED,
    WorkflowStatus.FAILED: State.FAILED,
    WorkflowStatus.TIMED_OUT: State.FAILED,
    WorkflowStatus.TERMINATED: State.CANCELED,
}


def start_key(execution: Execution) -> str:
    return execution.correlation_id if execution.kind is Kind.AGENT else execution.start_key


def is_task(execution: Execution) -> bool:
    """Runs that were started in other ways are hidden from A2A callers."""
    return start_key(execution).startswith(KEY_PREFIX)


def context_of(execution: Execution) -> str:
    return execution.session_id if execution.kind is Kind.AGENT else execution.correlation_id


def end_state(execution: Execution) -> State | None:
    return _END_STATES.get(execution.status)


def state_of(run: Run) -> State:
    return end_state(run.execution) or (State.INPUT_REQUIRED if run.open_pauses else State.WORKING)


def task_view(run: Run) -> Json:
    execution, state = run.execution, state_of(run)
    status: Json = {"state": state.value, "timestamp": iso_time(execution.updated)}
    if state in (State.FAILED, State.CANCELED):
        reason = execution.reason or f"The run is {execution.status}"
        status["message"] = _message(run, "agent", f"{run.id}-end", reason, {})
    elif run.is_live and (pause := pauses.current(run)):
        status["message"] = _question(run, pause)
    task = {
        "kind": "task",
        "id": run.id,
        "contextId": context_of(execution),
        "status": status,
        "history": _history(run),
    }
    return task | {"artifacts": [_result(execution)]} if state is State.COMPLETED else task


def _result(execution: Execution) -> Json:
    output = execution.output
    texts = (output[key] for key in ("text", "result") if isinstance(output.get(key), str))
    text = next(texts, execution.reason or as_text(output))
    return {
        "artifactId": f"{execution.kind}-output",
        "name": "output",
        "parts": [{"kind": "text", "text": text}, {"kind": "data", "data": output}],
    }


def _history(run: Run) -> list[Json]:
    first_id = start_key(run.execution).removeprefix(KEY_PREFIX)
    if isinstance(run, AgentRun):
        history = [_message(run, "user", first_id, run.input["prompt"], run.input["context"])]
    else:
        assert isinstance(run, WorkflowRun)
        defaults = run.plan.definition.input_template.items()  # not the caller's, nor theirs to see
        history = [_said(run, first_id, dict(i for i in run.input.items() if i not in defaults))]
    for pause in run.pauses.values():
        task = run.tasks[pause.task]
        if task.status is TaskStatus.COMPLETED and pause.answer_key.startswith(KEY_PREFIX):
            answer_id = pause.answer_key.removeprefix(KEY_PREFIX)
            history += [_question(run, pause), _said(run, answer_id, task.output)]
    return history


def _said(run: Run, message_id: str, content: Json) -> Json:
    """Rebuild a caller's message from the input or output that it became."""
    data = {key: value for key, value in content.items() if key not in (MESSAGE_ID, CONTEXT_ID)}
    text = data.pop("result" if isinstance(run, AgentRun) else TEXT, "")
    return _message(run, "user", message_id, as_text(text), data)


def _question(run: Run, pause: Pause) -> Json:
    if isinstance(run, AgentRun):
        pending = {"pendingTool": pauses.pending_tool(run, pause)}
        return _message(run, "agent", pause.id, pauses.prompt_for(pause), pending)
    task = run.tasks[pause.task]
    asked = (as_text(task.input[key]) for key in _QUESTION_KEYS if task.input.get(key))
    text = next(asked, f"'{task.ref}' needs input")
    return _message(run, "agent", pause.id, text, {"taskRefName": task.ref, "input": task.input})


def _message(run: Run, role: str, message_id: str, text: str, data: Json) -> Json:
    parts: list[Json] = [{"kind": "text", "text": text}] if text or not data else []
    return {
        "kind": "message",
        "role": role,
        "messageId": message_id,
        "taskId": run.id,
        "contextId": context_of(run.execution),
        "parts": [*parts, {"kind": "data", "data": data}] if data else parts,
    }
