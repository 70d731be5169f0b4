"""What an agent's run wants of its children: to hear its signals, and to pause while it is paused.

The parent's own commit holds the orders, and a child records how far it has followed them. So they
can be passed on any number of times, and a crash on the way down loses none.
"""

from contextlib import suppress
from typing import NamedTuple

from tenuto.model.errors import ConflictError
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.steering import controls
from tenuto.rules.agents.steering.signals import has_turn_left
from tenuto.rules.agents.teams import children
from tenuto.rules.tasks import commands
from tenuto.rules.tasks.run import Run
from tenuto.rules.tasks.sleep import wake_all


class Orders(NamedTuple):
    signals: list[str]
    paused: bool


def can_hear(run: AgentRun) -> bool:
    return run.is_live and has_turn_left(run)


def signal(run: AgentRun, message: str, heard_below: bool) -> None:
    """A run in its last turn still takes a signal for a descendant that is at work."""
    passes_on = heard_below and children.ids_of(run) and not run.progress.stopping
    if can_hear(run) or not passes_on:
        controls.signal(run, message)
    run.changes.execution = True
    _leave_for_children(run, message)


def for_child(parent: Run, child_id: str) -> Orders:
    paused = parent.execution.status is WorkflowStatus.PAUSED
    if not isinstance(parent, AgentRun):  # a workflow passes on only an agent's pause
        return Orders([], paused and parent.execution.parent_paused)
    return Orders(parent.progress.signals_for.get(child_id, []), paused)


def is_behind(child: Run, orders: Orders) -> bool:
    unheard = isinstance(child, AgentRun) and len(orders.signals) > child.progress.signals_heard
    follower = child.execution.agent or child.execution
    return child.is_live and (unheard or orders.paused != follower.parent_paused)


def follow(child: Run, orders: Orders) -> None:
    if not is_behind(child, orders):
        return
    child.changes.execution = True
    if isinstance(child, AgentRun):
        _hear(child, orders.signals)
    follower = child.execution.agent or child.execution
    if orders.paused != follower.parent_paused:
        follower.parent_paused = orders.paused
        if orders.paused:
            commands.pause(child)
        elif child.execution.status is WorkflowStatus.PAUSED:
            commands.resume(child)


def _hear(child: AgentRun, signals: list[str]) -> None:
    for message in signals[child.progress.signals_heard :]:
        child.progress.signals_heard += 1
        with suppress(ConflictError):  # it has no turn left, but its own children may
            controls.signal(child, message)
        _leave_for_children(child, message)


def _leave_for_children(run: AgentRun, message: str) -> None:
    wake_all(run)
    left = run.progress.signals_for
    run.progress.signals_for = left | {
        child_id: [*left.get(child_id, []), message] for child_id in children.ids_of(run)
    }
