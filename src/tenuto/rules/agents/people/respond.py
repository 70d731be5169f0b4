"""A person's answer. One answer settles one pause."""

from tenuto.model.agent_client import Owner
from tenuto.model.codec import Json, encode
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.limits import LIMITS
from tenuto.model.records import Pause
from tenuto.model.tasks import PULL_WORKFLOW_MESSAGES, TaskStatus
from tenuto.model.yes_or_no import plain_yes_or_no
from tenuto.rules.agents.people import pauses, verdicts
from tenuto.rules.agents.people.pause_deadlines import refuse_if_late
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.schemas import schema_for
from tenuto.rules.tasks import inbox
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.run import Run


def respond(run: AgentRun, answer: Json, key: str, owner: Owner | None, actor: str) -> int:
    """Record the answer and return its time. The key makes a repeat find that time again."""
    if key and (settled := next((p for p in run.pauses.values() if p.answer_key == key), None)):
        return max(settled.closed, run.execution.reopened)
    answer = dict(answer)
    pause = _addressed(run, answer.pop("pauseId", None))
    if not answer:
        raise InvalidError("The answer is empty")
    if (size := len(encode(answer))) > LIMITS.tool_result_bytes:
        raise InvalidError(
            f"The answer is {size} bytes, "
            f"and the limit is {LIMITS.tool_result_bytes} (--max-tool-result-mb)"
        )
    check_fit(run, pause, answer)
    decides = pause.calls or pause.review
    if decides and "approved" in answer and plain_yes_or_no(answer["approved"]) is None:
        raise InvalidError("`approved` must be true or false")
    if pause.choices and pauses.choice_in(answer, pause.choices) is None:
        raise InvalidError(f"`selected` must be one of: {', '.join(pause.choices)}")

    pause.answer_key, pause.answered_by = key, actor
    run.progress.owner = owner or run.progress.owner
    task = run.tasks[pause.task]
    if task.type == PULL_WORKFLOW_MESSAGES:
        answer = inbox.hand_over(run, answer)
    finish(run, task, TaskStatus.COMPLETED, answer)
    return pause.closed


def refuse_if_unseen(run: Run, pause: Pause | None, settled_below: bool = False) -> None:
    """For an answer with no pause's id and no key, which may be a repeat of the one before."""
    if pause and pause.unseen and (settled_below or pauses.has_settled_one(run)):
        raise ConflictError(
            f"Run {run.id} has moved on to a pause that nobody has been shown, so this answer "
            "may be a repeat. Read the run's status, then answer with its `pendingTool.pauseId`"
        )


def check_fit(run: AgentRun, pause: Pause, answer: Json) -> None:
    refuse_if_late(run, pause)
    if pause.schema is not None and (problem := schema_for(pause.schema).problem(answer)):
        raise InvalidError(f"The answer does not fit the pause's schema: {problem}")
    if pause.calls and verdicts.KEY in answer:
        verdicts.check(run, pause, answer)


def _addressed(run: AgentRun, pause_id: object) -> Pause:
    if pause_id is not None:
        pause = run.pauses.get(str(pause_id))
        if pause is None:
            raise NotFoundError(f"Run {run.id} has no pause {pause_id}")
        if pause.closed:
            raise ConflictError(f"Pause {pause_id} is already settled")
        return pause
    pause = pauses.current(run)
    if pause is None:
        raise ConflictError(
            f"Run {run.id} is not waiting for an answer: it is {run.execution.status}"
        )
    return pause
