"""Giving one of a team's members a turn, and taking in what comes of it."""

from tenuto.model.chat import Message
from tenuto.model.codec import Json
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.ending.outcome import REJECTED, conclude
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.transcript import paragraphs
from tenuto.rules.agents.teams.children import fail_for_want_of, start_child


def member_ref(run: AgentRun, kind: str, name: str) -> str:
    """Such as `team_step_0_writer`. The SDK reads the member's name from it."""
    return f"{run.agent.config.name}_{kind}_{list(run.agent.members).index(name)}_{name}"


def start_member(run: AgentRun, duty: str, ref: str, name: str, prompt: str) -> TaskRecord:
    """The team's signals, and the reasons why its answers were sent back, follow the prompt.

    A reference that has been used already is given the number of the turn.
    """
    remarks = [message.message for message in run.messages[1:] if message.role == "user"]
    given = {
        "prompt": paragraphs(prompt, *remarks),
        "media": run.input["media"],
        "context": run.execution.variables,
    }
    unique_ref = f"{ref}__{run.progress.turn}" if ref in run.latest else ref
    return start_child(run, duty, unique_ref, name, given)


def take_reply(run: AgentRun, task: TaskRecord, own_context: bool = False) -> bool:
    """For a duty's `ended`. False leaves the duty nothing to do, as the run is ending.

    The member's context is merged over the team's, or with `own_context` kept under its name.
    """
    if task.status is not TaskStatus.COMPLETED:
        if not run.progress.stopping:
            fail_for_want_of(run, task)
        return False
    if isinstance(context := task.output.get("context"), dict) and context:
        if own_context:
            context = _writes(task) if run.agent.extras.shared_context else {task.name: context}
        _merge(run, context)
    pass_on_signals(run, task.output.get("seenSignals") or [])
    if task.output.get("finishReason") == REJECTED:
        conclude(run, REJECTED, rejection=task.output.get("rejectionReason") or "")
        return False
    return not run.progress.stopping


def _writes(task: TaskRecord) -> Json:
    """What a member left as it was must not undo the writes of one beside it."""
    given, left = task.input["workflowInput"]["context"], task.output["context"]
    return {key: value for key, value in left.items() if key not in given or given[key] != value}


def _merge(run: AgentRun, context: Json) -> None:
    run.execution.variables = run.execution.variables | context
    run.changes.execution = True


def pass_on_signals(run: AgentRun, seen: list[str]) -> None:
    """Later members see these too, but they need no turn of their own any more."""
    progress = run.progress
    for note in progress.notes:
        if note in seen:
            run.say(Message("user", note))
            progress.seen_signals = [*progress.seen_signals, note]
            run.changes.execution = True
    progress.notes = [note for note in progress.notes if note not in seen]
