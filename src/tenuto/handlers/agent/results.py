"""The AGENT task's output on the conductor branch, with its A2A 0.3 task, message and artifact."""

from tenuto.handlers.agent.execution import ConductorAgentExecution, ConductorAgentState
from tenuto.model.codec import Json, iso_time, without_nulls
from tenuto.model.tasks import TaskStatus

_STATES = {
    ConductorAgentState.RUNNING: ("working", TaskStatus.IN_PROGRESS),
    ConductorAgentState.WAITING: ("input-required", TaskStatus.COMPLETED),
    ConductorAgentState.COMPLETED: ("completed", TaskStatus.COMPLETED),
    ConductorAgentState.FAILED: ("failed", TaskStatus.FAILED),
    ConductorAgentState.CANCELED: ("canceled", TaskStatus.CANCELED),
}


class ConductorAgentResults:
    """Owns the keys that the task persists."""

    EXECUTION_ID = "executionId"
    AGENT_NAME = "agentName"
    SESSION_ID = "sessionId"
    START_TIME = "agentStartTime"
    END_TIME = "agentEndTime"
    POLL_FAILURES = "agentPollFailures"
    ALREADY_SETTLED = "alreadySettled"

    @staticmethod
    def task_status(run: ConductorAgentExecution) -> TaskStatus:
        return _STATES[run.state][1]

    @classmethod
    def output(cls, run: ConductorAgentExecution, start_time: int) -> Json:
        waiting = run.state is ConductorAgentState.WAITING
        task = _a2a_task(run)
        return without_nulls({
            cls.EXECUTION_ID: run.execution_id,
            cls.AGENT_NAME: run.agent_name,
            cls.SESSION_ID: run.session_id,
            "state": task["status"]["state"],
            "executionState": run.state.value,
            "waiting": waiting or None,
            "pendingTool": run.pending_tool if waiting else None,
            "text": run.text,
            "output": run.output if run.state is ConductorAgentState.COMPLETED else None,
            "taskId": task["id"],
            "contextId": task["contextId"],
            "task": task,
            "agentMessage": task["status"].get("message"),
            "artifacts": task.get("artifacts"),
            cls.START_TIME: start_time,
            cls.END_TIME: run.end_time if run.has_ended else None,
            cls.POLL_FAILURES: 0,
        })  # fmt: skip


def _a2a_task(run: ConductorAgentExecution) -> Json:
    task_id, context_id = run.execution_id, run.session_id or run.execution_id
    text = [{"kind": "text", "text": run.text}] if run.text else []
    status: Json = {"state": _STATES[run.state][0]}
    if run.settled_at:
        status["timestamp"] = iso_time(run.settled_at)
    metadata = {"agentType": "conductor", "executionId": task_id, "agentName": run.agent_name}
    task = {"kind": "task", "id": task_id, "contextId": context_id, "status": status}

    asks = run.state is ConductorAgentState.WAITING and run.pending_tool
    if parts := text + _data({"pendingTool": run.pending_tool} if asks else None):
        status["message"] = {
            "kind": "message",
            "role": "agent",
            "messageId": f"{task_id}-agent-message",
            "taskId": task_id,
            "contextId": context_id,
            "parts": parts,
        }
    artifacts = None
    if run.state is ConductorAgentState.COMPLETED and (parts := text + _data(run.output)):
        name = "Conductor agent result"
        artifacts = [{"artifactId": f"{task_id}-result", "name": name, "parts": parts}]
    return without_nulls(task | {"artifacts": artifacts, "metadata": without_nulls(metadata)})


def _data(data: Json | None) -> list[Json]:
    return [{"kind": "data", "data": data}] if data else []
