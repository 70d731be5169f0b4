"""An agent's run: a run with a conversation."""

from functools import cached_property
from operator import attrgetter
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from tenuto.model.chat import Message
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.definitions import TaskDef
from tenuto.model.prompts import Memory
from tenuto.model.records import AgentProgress, Doer, Event, Rows, StoredMessage, TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, SUB_WORKFLOW, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling.found_tools import with_found_tools
from tenuto.rules.agents.calling.outbound import OUTBOUND_TYPES, outbound_input
from tenuto.rules.agents.calling.payloads import reply_of, tool_result
from tenuto.rules.agents.conversation.abridging import Conversation
from tenuto.rules.agents.conversation.memory import recall
from tenuto.rules.tasks.lifecycle import owe_cancel
from tenuto.rules.tasks.run import Run, Secrets, Surroundings

TOKENS_SPENT = "_tokens_spent"  # in a child's output, for its team's budget

_WORKER_POLICY = TaskDef(retry_count=2, retry_logic="LINEAR_BACKOFF", retry_delay_seconds=2)


class AgentRun(Run):
    def __init__(self, rows: Rows, agent: Agent, surroundings: Surroundings) -> None:
        super().__init__(rows, surroundings)
        assert rows.execution.agent is not None
        self.agent = agent.declared
        self.progress: AgentProgress = rows.execution.agent
        if self.progress.has_found_tools:
            self.agent = with_found_tools(self.agent, self.latest)
        self.messages = [self._whole(stored) for stored in rows.messages]
        self.past = rows.past
        if not rows.revision and not self.is_live:
            self.now = rows.execution.ended
            self.on_end()  # a tombstone's stream needs its final event too

    def say(self, message: Message, result_of: int = 0) -> int:
        """Add to the conversation, and return the message's place in it."""
        position = len(self.messages)
        stored = self.changes.messages[position] = StoredMessage(message, result_of)
        self.messages.append(self._whole(stored))
        return position

    def forget_messages(self) -> None:
        self.messages, self.changes.messages, self.changes.forgot_messages = [], {}, True

    def _whole(self, stored: StoredMessage) -> Message:
        if not stored.result_of:
            return stored.message
        return replace(stored.message, message=as_text(tool_result(self.tasks[stored.result_of])))

    def conversation(self, call: TaskRecord) -> Conversation:
        """All that comes before the prompt, then the run's messages, or those a duty wrote."""
        earlier = self.before_prompt()
        own = _written(call) if call.duty else self.messages[: call.history]
        return Conversation(earlier + own, len(earlier))

    def reply_text(self) -> str:
        """What the model said in its latest turn, or else the last of its team to speak."""
        turns = (t for t in reversed(self.tasks.values()) if t.type == LLM_CHAT_COMPLETE)
        reply = next((task.reply for task in turns if not task.duty), None)
        if reply is not None:
            return self.messages[reply].message
        spoken = self.member_turns() if self.agent.members else []
        return reply_of(spoken[-1]) if spoken else ""

    def member_turns(self) -> list[TaskRecord]:
        """The tasks in which members of the agent's team have replied, oldest first."""
        return [
            task
            for task in sorted(self.latest.values(), key=attrgetter("iteration"))
            if task.type == SUB_WORKFLOW
            and task.name in self.agent.members
            and task.status is TaskStatus.COMPLETED
        ]

    def tokens_spent(self) -> dict[str, int]:
        """By the agent and by the members of its team. An estimate stands for unknown usage."""
        own = {"prompt": self.progress.prompt_tokens, "completion": self.progress.completion_tokens}
        turns = self.member_turns() if self.agent.members else []
        rest = [self.progress.estimated_tokens, *(t.output.get(TOKENS_SPENT, {}) for t in turns)]
        return {kind: own[kind] + sum(each.get(kind, 0) for each in rest) for kind in own}

    def emit(self, event_type: str, task: int = 0, **fields: Any) -> None:
        source = "" if self.id == self.execution.root_id else self.id
        self.changes.events.append(Event(event_type, self.now, fields, task, source))

    def errand_policy(self, task_name: str) -> TaskDef:
        policy = self.surroundings.task_def(task_name) or _WORKER_POLICY
        return self.agent.chart.policy_for(task_name, policy) if self.agent.chart else policy

    def worker_policy(self, tool_name: str) -> TaskDef:
        policy = self.errand_policy(tool_name)
        if seconds := self.agent.tools[tool_name].timeout_seconds:
            policy = timed(policy, seconds)
        wanted = (
            self.agent.tools[tool_name].config.get("credentials") or self.agent.config.credentials
        )
        if wanted and not policy.runtime_metadata:
            return replace(policy, runtime_metadata=wanted)
        return policy

    def task_input(self, task: TaskRecord, secrets: Secrets | None = None) -> Json:
        if task.type == LLM_CHAT_COMPLETE and not task.duty:
            messages = self.conversation(task).under(task.cut)
            return self.agent.model_input | task.input | {"messages": messages}
        if task.type == LLM_CHAT_COMPLETE:  # an errand. Typed messages mark a call as an agent's
            messages = self.conversation(task).under(task.cut) if task.history else _written(task)
            return task.input | {"messages": messages}
        if task.type in OUTBOUND_TYPES:
            return outbound_input(self.agent, task, secrets)
        if task.history:
            return task.input | {"messages": self.messages[: task.history]}
        return task.input

    def before_prompt(self) -> list[Message]:
        context = self.input["context"] if self.agent.extras.placeholders else None
        preamble = self.agent.preamble.messages(self._result_of, context)
        return preamble + self.earlier if self.past else preamble

    @cached_property
    def earlier(self) -> list[Message]:
        """The conversation before this run."""
        memory = self.agent.config.memory or Memory()
        return recall(Memory(self.past, memory.max_messages), "", "earlier")

    def _result_of(self, ref: str) -> Json:
        task = self.latest.get(ref)
        return tool_result(task) if task else {}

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
        if task.type == SUB_WORKFLOW and task.poll_count:
            owe_cancel(self, task)

    def on_end(self) -> None:
        execution = self.execution
        self.changes.exchange = bool(execution.session_id) and execution.root_id == self.id
        if execution.status is WorkflowStatus.COMPLETED:
            self.emit("done")
        else:
            content = execution.reason or f"The run is {execution.status}"
            self.emit("error", content=content, toolName="workflow", status=execution.status)


def _written(errand: TaskRecord) -> list[Message]:
    return convert(errand.input["messages"], list[Message])


def timed(policy: TaskDef | None, seconds: int) -> TaskDef:
    """A call that runs out of time is not tried again, since it may yet have its effect."""
    policy = policy or TaskDef(retry_count=0)
    if policy.response_timeout_seconds == TaskDef().response_timeout_seconds < seconds:
        policy = replace(
            policy, response_timeout_seconds=seconds
        )  # a default must not cut it short
    return replace(policy, timeout_seconds=seconds, timeout_policy="TIME_OUT_WF")
