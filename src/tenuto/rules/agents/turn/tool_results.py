"""What follows a tool call's end: a retry, or a result for the stream and the model."""

from tenuto.model.chat import Message, ToolCall
from tenuto.model.codec import Json, encode
from tenuto.model.guardrails import Guardrail
from tenuto.model.limits import LIMITS
from tenuto.model.records import DECLINED_STEP, Executor, TaskRecord
from tenuto.model.tasks import HTTP, RETRIABLE, SUB_WORKFLOW, TaskStatus
from tenuto.rules.agents.core.children import child_failed
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Result
from tenuto.rules.agents.tool_types.base import STATE_IN, STATE_OUT
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.retries import retry_if_allowed

# Not `call_...`, since the SDK reports every task so named as a tool call that was made.
_NOT_RUN = "not_run_"
# The SDK runs a tool's guardrails inside its worker too, and says so in these words.
_BLOCKED = {"input": "Blocked by guardrail '{}': ", "output": "Output blocked by guardrail '{}': "}
_RAISED = {
    "input": "Tool guardrail '{}' blocked execution: ",
    "output": "Tool guardrail '{}' failed: ",
}


def take_result(run: AgentRun, task: TaskRecord) -> Result:
    guardrails = guardrails_of(run, task.name)
    blocked = any(worker_objection(task, guardrail) is not None for guardrail in guardrails)
    if not (run.stopping or blocked) and retry_if_allowed(run, task):
        return None
    failed_child = task.type == SUB_WORKFLOW and task.status is not TaskStatus.COMPLETED
    if failed_child and not (run.stopping or run.agent.agent_tools[task.name].settings.optional):
        return child_failed(task)
    if task.status in RETRIABLE:
        task.status = TaskStatus.COMPLETED_WITH_ERRORS  # the model is told, and the run goes on
    if task.type != HTTP and (size := len(encode(task.output))) > LIMITS.tool_result_bytes:
        task.status, task.output = TaskStatus.FAILED_WITH_TERMINAL_ERROR, {}
        task.reason = (
            f"The result of {task.name} is {size} bytes, "
            f"and the limit is {LIMITS.tool_result_bytes} (--max-tool-result-mb)"
        )
    if task.status is TaskStatus.COMPLETED:
        _merge_state(run, task)
    if task.status is not TaskStatus.CANCELED and not guardrails:  # else once they have seen it
        announce_result(run, task)
    return None


def record_declined(run: AgentRun, call_id: str, name: str, why: str, feedback: str = "") -> None:
    task = run.new_task(DECLINED_STEP, _NOT_RUN + call_id, "NOOP", name, Executor.RULES)
    output = {"feedback": feedback} if feedback else {}
    finish(run, task, TaskStatus.SKIPPED, output, f"The tool was not run. {why}")


def task_of(run: AgentRun, call_id: str) -> TaskRecord | None:
    return run.latest.get(call_id) or run.latest.get(_NOT_RUN + call_id)


def unreported_calls(run: AgentRun) -> list[ToolCall]:
    return run.messages[-1].tool_calls or []


def report_results(run: AgentRun) -> None:
    """Answer the last reply's calls, in the order in which they were asked."""
    for call in unreported_calls(run):
        task = task_of(run, call.task_reference_name)
        assert task is not None
        run.say(Message("tool", tool_call_id=call.task_reference_name), result_of=task.seq)


def announce_result(run: AgentRun, task: TaskRecord) -> None:
    """The SDK pairs a result with the call just before it, so both go out together."""
    run.emit("tool_call", task.seq)
    run.emit("tool_result", task.seq)


def replace_result(run: AgentRun, task: TaskRecord, output: Json) -> None:
    task.output, task.replaced = output, True
    run.touch(task)


def guardrails_of(run: AgentRun, tool_name: str) -> list[Guardrail]:
    tool = run.agent.tools.get(tool_name)
    return tool.guardrails if tool else []


def blocked_output(guardrail: Guardrail, message: str) -> Json:
    return {"error": _BLOCKED[guardrail.position].format(guardrail.name) + message, "blocked": True}


def worker_objection(task: TaskRecord, guardrail: Guardrail) -> str | None:
    """The guardrail's message, if the worker has already blocked this call or its result."""
    if task.status is not TaskStatus.COMPLETED:
        said, signs = task.reason, _RAISED
    elif task.output.get("blocked") is True:
        said, signs = str(task.output.get("error")), _BLOCKED
    else:
        return None
    sign = signs[guardrail.position].format(guardrail.name)
    return said.removeprefix(sign) if said.startswith(sign) else None


def _merge_state(run: AgentRun, task: TaskRecord) -> None:
    """A tool hands back its whole state. Taking only what it changed spares its siblings' work."""
    updates, given = task.output.get(STATE_OUT), task.input.get(STATE_IN)
    if isinstance(updates, dict) and isinstance(given, dict):
        state = run.execution.variables
        run.execution.variables = state | {
            key: _merged(state.get(key), given.get(key, []), value)
            for key, value in updates.items()
            if key not in given or given[key] != value
        }


def _merged(current: object, given: object, returned: object) -> object:
    """What a tool appended to a list goes after what its siblings appended."""
    match current, given, returned:
        case list(now), list(before), list(after) if after[: len(before)] == before:
            return now + after[len(before) :]
    return returned
