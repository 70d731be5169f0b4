"""A call's arguments and result as the model knows them, read off its task."""

from tenuto.model.codec import Json, as_text
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import CALL_MCP_TOOL, SUB_WORKFLOW, TaskStatus
from tenuto.rules.agents.calling.mcp_tool import mcp_result

STATE_IN = "_agent_state"
STATE_OUT = "_state_updates"
ALLOWED_COMMANDS = "_allowed_commands"
CHILD_ARGUMENTS = "arguments"

_UNFINISHED_CHILD = ("result", "finishReason", "rejectionReason")


def tool_result(task: TaskRecord) -> Json:
    """What the model is told of a call."""
    if task.overruled:
        return task.output
    if task.type == SUB_WORKFLOW and task.status is TaskStatus.COMPLETED:
        return _child_result(task.output)
    if task.status is TaskStatus.COMPLETED:
        if task.type == CALL_MCP_TOOL:
            return mcp_result(task.output)
        return {key: value for key, value in task.output.items() if key != STATE_OUT}
    error = {"error": task.reason or f"The call ended as {task.status}"}
    return error | task.output if task.status is TaskStatus.SKIPPED else error


def _child_result(output: Json) -> Json:
    """A child that was rejected, stopped or capped says so. A workflow's output is all told."""
    if "finishReason" not in output:
        return {key: value for key, value in output.items() if key != "subWorkflowId"}
    told = ("result",) if output["finishReason"] == "STOP" else _UNFINISHED_CHILD
    return {key: output[key] for key in told if output.get(key) is not None}


def reply_of(task: TaskRecord) -> str:
    """A child's answer as text. A workflow that has no `result` answers with its whole output."""
    if "finishReason" in task.output and "text" in task.output:  # `result` is an object
        return str(task.output["text"])
    answer = task.output.get("result", _child_result(task.output) or None)
    return "" if answer is None else as_text(answer)


def tool_arguments(task: TaskRecord) -> Json:
    if task.type == SUB_WORKFLOW:
        return dict(task.input.get(CHILD_ARGUMENTS, {}))
    added = (STATE_IN, ALLOWED_COMMANDS)
    return {key: value for key, value in task.input.items() if key not in added}
