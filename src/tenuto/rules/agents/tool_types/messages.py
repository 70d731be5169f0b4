"""A `pull_workflow_messages` tool. Its wait is a pause, so whatever answers a pause releases it."""

from math import inf

from tenuto.model.agents import MessageToolConfig
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError
from tenuto.model.records import Doer
from tenuto.model.tasks import PULL_WORKFLOW_MESSAGES, TaskStatus
from tenuto.model.wire import convert
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks import inbox
from tenuto.rules.tasks.lifecycle import finish, new_task

TOOL_TYPE = "pull_workflow_messages"


def start(run: AgentRun, call: Call) -> None:
    config = convert(run.agent.tools[call.name].config, MessageToolConfig)
    task = new_task(run, call.id, PULL_WORKFLOW_MESSAGES, call.name, Doer.PERSON, run.progress.turn)
    task.input = {"batchSize": config.batch_size}
    if run.execution.inbox or not config.blocking:
        task.started = run.now
        finish(run, task, TaskStatus.COMPLETED, inbox.take(run, config.batch_size))
    else:
        pauses.await_message(run, task)


def can_read(run: AgentRun) -> bool:
    return any(tool.tool_type == TOOL_TYPE for tool in run.agent.config.tools)


def waiting_since(run: AgentRun) -> float:
    waits = (task for task in run.unfinished.values() if task.type == PULL_WORKFLOW_MESSAGES)
    return min((task.scheduled for task in waits), default=inf)


def post(run: AgentRun, payload: Json) -> str:
    if not can_read(run):
        raise ConflictError(
            f"Run {run.id} has no {TOOL_TYPE} tool to read a message with: send it a signal"
        )
    return inbox.post(run, payload)
