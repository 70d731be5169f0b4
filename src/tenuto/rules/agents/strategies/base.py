"""What a strategy says about itself, and how it gives a team's member a turn.

A strategy's steps take the place of the model call in each turn. All else about a run stays:
guardrails, callbacks, stop conditions, stop and signal. Unless a step proposes an answer, another
turn follows, as one also does when the answer is retried.
"""

from collections.abc import Callable
from typing import NamedTuple

from tenuto.model.codec import Json
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.children import child_failed, paragraphs, start_child
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import REJECTED, Result, Step, TaskEnded, conclude, propose
from tenuto.rules.agents.tool_types.agent_tool import reply_of

TEAM_SETTINGS = ("tools", "router", "handoffs", "allowedTransitions")


class Strategy(NamedTuple):
    steps: tuple[Step, ...]
    settings: tuple[str, ...] = ()  # those of `TEAM_SETTINGS` that it acts on
    needs_model: Callable[[Agent], object] = lambda _: False
    check: Callable[[Agent], None] = lambda _: None  # raises InvalidError
    synthesizes: bool = False  # so it gets one more turn for that, when it runs out


def member_ref(run: AgentRun, kind: str, name: str) -> str:
    """Such as `team_step_0_writer`. The SDK reads the member's name from it."""
    return f"{run.agent.config.name}_{kind}_{list(run.agent.members).index(name)}_{name}"


def start_member(run: AgentRun, step: str, ref: str, name: str, prompt: str) -> TaskRecord:
    """The team's signals, and the reasons why its answers were retried, follow the prompt.

    A reference that has been used already is given the number of the turn.
    """
    remarks = [message.message for message in run.messages[1:] if message.role == "user"]
    given = {
        "prompt": paragraphs(prompt, *remarks),
        "media": run.input["media"],
        "context": run.execution.variables,
    }
    unique_ref = f"{ref}__{run.state.turn}" if ref in run.latest else ref
    return start_child(run, step, unique_ref, name, given)


def when_replied(
    run: AgentRun, task: TaskRecord, then: TaskEnded | None = None, own_context: bool = False
) -> Result:
    """Take in a member's reply. `then` gets it, unless the run is ending.

    The member's context is merged over the team's, or with `own_context` kept under its name.
    """
    if task.status is not TaskStatus.COMPLETED:
        return None if run.stopping else child_failed(task)
    if isinstance(context := task.output.get("context"), dict) and context:
        if own_context:
            context = _writes(task) if run.agent.extras.shared_context else {task.name: context}
        run.execution.variables = run.execution.variables | context
    # Later members see these signals too, but they need no turn of their own any more.
    seen = task.output.get("seenSignals") or []
    run.deliver_notes([note for note in run.control.notes if note in seen])
    if task.output.get("finishReason") == REJECTED:
        return conclude(REJECTED, rejection=task.output.get("rejectionReason") or "")
    return then(run, task) if then and not run.stopping else None


def propose_reply(run: AgentRun, task: TaskRecord) -> Result:
    return propose(task.output.get("finishReason", "STOP"), reply_of(task))


def _writes(task: TaskRecord) -> Json:
    """What a member left as it was must not undo the writes of one beside it."""
    given, left = task.input["workflowInput"]["context"], task.output["context"]
    return {key: value for key, value in left.items() if key not in given or given[key] != value}
