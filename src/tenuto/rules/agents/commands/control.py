"""Signals, posted messages and an owner's cancel, and how signals and a pause reach children.

The parent's own commit holds what its children are to get, and a child records how far it has come.
So they can be passed on any number of times, and a crash on the way down loses none.
"""

from math import inf
from typing import NamedTuple

from tenuto.model.agent_client import Owner
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError
from tenuto.model.plans import PLAN_STEPS
from tenuto.model.records import Finish, Handoff
from tenuto.model.tasks import PULL_WORKFLOW_MESSAGES
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.core import children
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.stopping import record_intervention
from tenuto.rules.agents.tool_types.messages import MessageTool
from tenuto.rules.tasks import commands, posted_messages
from tenuto.rules.tasks.commands import terminate
from tenuto.rules.tasks.parking import wake_all
from tenuto.rules.tasks.run import Run


class FromParent(NamedTuple):
    signals: list[str]
    paused: bool


def takes_signal(run: AgentRun) -> bool:
    """Whether a model will still get a turn in which to see one."""
    is_ending = run.stopping or isinstance(run.state.phase, Handoff | Finish)
    has_model = run.agent.strategy != PLAN_STEPS
    return run.is_live and has_model and not is_ending and run.state.turn < run.agent.max_turns


def signal(run: AgentRun, message: str) -> None:
    """A signal is either seen by the model or refused."""
    if not run.is_live:
        raise ConflictError(f"Run {run.id} is {run.execution.status}, and takes no signal")
    if not takes_signal(run):
        raise ConflictError(f"Run {run.id} has no turn left in which to see a signal")
    run.add_note(message)
    record_intervention(run, message)


def signal_tree(run: AgentRun, message: str, taken_below: bool) -> None:
    """A run in its last turn still takes a signal for a descendant that is at work."""
    passes_on = taken_below and children.ids_of(run) and not run.stopping
    if takes_signal(run) or not passes_on:
        signal(run, message)
    _leave_for_children(run, message)


def for_child(parent: Run, child_id: str) -> FromParent:
    paused = parent.execution.status is WorkflowStatus.PAUSED
    if not isinstance(parent, AgentRun):  # a workflow passes on only an agent's pause
        return FromParent([], paused and parent.execution.parent_paused)
    return FromParent(parent.control.signals_for.get(child_id, []), paused)


def is_behind(child: Run, given: FromParent) -> bool:
    new = isinstance(child, AgentRun) and len(given.signals) > child.control.signals_taken
    return child.is_live and (new or given.paused != child.execution.parent_paused)


def catch_up(child: Run, given: FromParent) -> None:
    if not is_behind(child, given):
        return
    child.changes.execution = True
    if isinstance(child, AgentRun):
        for message in given.signals[child.control.signals_taken :]:
            child.control.signals_taken += 1
            if takes_signal(child):  # if not, its own children still may
                signal(child, message)
            _leave_for_children(child, message)
    if given.paused != child.execution.parent_paused:
        child.execution.parent_paused = given.paused
        if given.paused:
            commands.suspend(child)
        elif child.execution.status is WorkflowStatus.PAUSED:
            commands.resume(child)


def _leave_for_children(run: AgentRun, message: str) -> None:
    wake_all(run)
    left, run.changes.execution = run.control.signals_for, True
    run.control.signals_for = left | {
        child_id: [*left.get(child_id, []), message] for child_id in children.ids_of(run)
    }


def cancel_for(run: AgentRun, owner: Owner, reason: str, actor: str) -> None:
    current = run.state.owner
    if run.is_live and current is not None and current.workflow_id == owner.workflow_id:
        terminate(run, reason, actor)


def reads_messages(run: AgentRun) -> bool:
    return bool(run.agent.tools_of(MessageTool))


def awaits_message_since(run: AgentRun) -> float:
    waits = (task for task in run.unfinished.values() if task.type == PULL_WORKFLOW_MESSAGES)
    return min((task.scheduled for task in waits), default=inf)


def post_message(run: AgentRun, payload: Json) -> str:
    if not reads_messages(run):
        raise ConflictError(
            f"Run {run.id} has no pull_workflow_messages tool to read a message with: "
            "send it a signal"
        )
    return posted_messages.post(run, payload)
