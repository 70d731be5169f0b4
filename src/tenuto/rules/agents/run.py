"""An agent's run: a run with a conversation."""

from typing import Any

from msgspec.structs import replace

from tenuto.model.chat import Message
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.definitions import TaskDef
from tenuto.model.records import AgentProgress, Doer, Event, Rows, StoredMessage, TaskRecord
from tenuto.model.tasks import HTTP, LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.http_tool import http_request
from tenuto.rules.tasks.run import Run, Secrets, Surroundings

STATE_IN = "_agent_state"
STATE_OUT = "_state_updates"

_WORKER_POLICY = TaskDef(retry_count=2, retry_logic="LINEAR_BACKOFF", retry_delay_seconds=2)


class AgentRun(Run):
    def __init__(self, rows: Rows, agent: Agent, surroundings: Surroundings) -> None:
        super().__init__(rows, surroundings)
        assert rows.execution.agent is not None
        self.agent = agent
        self.progress: AgentProgress = rows.execution.agent
        self.messages = [self._whole(stored) for stored in rows.messages]
        if not rows.revision and not self.is_live:
            self.now = rows.execution.ended
            self.on_end()  # a tombstone's stream needs its final event too

    def say(self, message: Message, result_of: int = 0) -> int:
        """Add to the conversation, and return the message's place in it."""
        position = len(self.messages)
        stored = self.changes.messages[position] = StoredMessage(message, result_of)
        self.messages.append(self._whole(stored))
        return position

    def _whole(self, stored: StoredMessage) -> Message:
        if not stored.result_of:
            return stored.message
        return replace(stored.message, message=as_text(tool_result(self.tasks[stored.result_of])))

    def emit(self, event_type: str, task: int = 0, **fields: Any) -> None:
        self.changes.events.append(Event(event_type, self.now, fields, task))

    def errand_policy(self, task_name: str) -> TaskDef:
        return self.surroundings.task_def(task_name) or _WORKER_POLICY

    def worker_policy(self, tool_name: str) -> TaskDef:
        policy = self.errand_policy(tool_name)
        wanted = (
            self.agent.tools[tool_name].config.get("credentials") or self.agent.config.credentials
        )
        if wanted and not policy.runtime_metadata:
            return replace(policy, runtime_metadata=wanted)
        return policy

    def task_input(self, task: TaskRecord, secrets: Secrets | None = None) -> Json:
        if task.type == LLM_CHAT_COMPLETE and not task.duty:
            messages = self.agent.preamble + self.messages[: task.history]
            return self.agent.model_input | {"messages": messages}
        if task.type == HTTP:
            return {"http_request": http_request(self.agent.http[task.name], task.input, secrets)}
        return task.input

    def task_output(self, task: TaskRecord) -> Json:
        if task.reply is None:
            return task.output
        reply = self.messages[task.reply]
        calls = [
            {
                "taskReferenceName": call.task_reference_name,
                "name": call.name,
                "inputParameters": parse(call.arguments),
            }
            for call in reply.tool_calls or ()
        ]
        return (
            task.output | {"result": reply.message or []} | ({"toolCalls": calls} if calls else {})
        )

    def closing_output(self) -> Json:
        return {}

    def takes_updates(self, task: TaskRecord) -> bool:
        return task.doer in (Doer.WORKER, Doer.PERSON) and task.type != LLM_CHAT_COMPLETE

    def on_poll(self, task: TaskRecord) -> None:
        # The SDK registers a tool's definition only after it has started the run.
        if task.type in self.agent.tools:
            task.policy = self.worker_policy(task.type)
        elif task.duty and task.policy:
            task.policy = self.errand_policy(task.type)

    def on_abandoned(self, task: TaskRecord) -> None:
        """No task of an agent's leaves anything running elsewhere."""

    def on_end(self) -> None:
        execution = self.execution
        if execution.status is WorkflowStatus.COMPLETED:
            self.emit("done")
        else:
            content = execution.reason or f"The run is {execution.status}"
            self.emit("error", content=content, toolName="workflow", status=execution.status)


def tool_result(task: TaskRecord) -> Json:
    """What the model is told of a call."""
    if task.status is TaskStatus.COMPLETED:
        return {key: value for key, value in task.output.items() if key != STATE_OUT}
    error = {"error": task.reason or f"The call ended as {task.status}"}
    return error | task.output if task.status is TaskStatus.SKIPPED else error


def tool_arguments(task: TaskRecord) -> Json:
    return {key: value for key, value in task.input.items() if key != STATE_IN}
