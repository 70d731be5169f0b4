"""A person's answer, in an agent's run or a workflow. One answer settles one pause."""

from hashlib import sha256

import msgspec

from tenuto.model import records
from tenuto.model.agent_client import Owner
from tenuto.model.codec import Json, encode, iso_time
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.limits import LIMITS
from tenuto.model.pause_wording import plain_yes_or_no
from tenuto.model.records import Pause, TaskRecord
from tenuto.model.tasks import TaskResult, TaskStatus
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.pauses import VERDICTS
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.turn.approval import check_verdicts
from tenuto.rules.json_schema import schema_for
from tenuto.rules.tasks import posted_messages, results
from tenuto.rules.tasks.deadlines import first_deadline
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.run import Run

_WORDS_OR_FIELDS = {"type": ["string", "object"], "minLength": 1, "minProperties": 1}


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
    _check_fit(run, pause, answer)
    decides = pauses.is_yes_or_no(pause) and "approved" in answer
    if decides and plain_yes_or_no(answer["approved"]) is None:
        raise InvalidError("`approved` must be true or false")
    request = pause.request
    if isinstance(request, records.Choice) and pauses.choice_in(answer, request.members) is None:
        raise InvalidError(f"`selected` must be one of: {', '.join(request.members)}")

    pause.answer_key, pause.answered_by = key, actor
    run.state.owner = owner or run.state.owner
    task = run.tasks[pause.task]
    if isinstance(request, records.AwaitedMessage):
        answer = posted_messages.hand_over(run, answer)
    finish(run, task, TaskStatus.COMPLETED, answer)
    return pause.closed


def refuse_if_unseen(run: Run, pause: Pause | None, settled_below: bool = False) -> None:
    """For an answer with no pause's id and no key, which may be a repeat of the one before."""
    if pause and pause.unseen and (settled_below or pauses.has_settled_one(run)):
        raise ConflictError(
            f"Run {run.id} has moved on to a pause that nobody has been shown, so this answer "
            "may be a repeat. Read the run's status, then answer with its `pendingTool.pauseId`"
        )


def _check_fit(run: AgentRun, pause: Pause, answer: Json) -> None:
    deadline = first_deadline(run.tasks[pause.task])
    if deadline and deadline.at <= run.now:  # after a restart, an overdue timer may come second
        raise ConflictError(f"The deadline of pause {pause.id} passed at {iso_time(deadline.at)}")
    match pause.request:
        case records.Approval(calls) if VERDICTS in answer:
            check_verdicts(run, calls, answer)
        case records.BudgetTopUp() | records.UnknownOutcome():
            if problem := schema_for(pauses.form_of(pause) or {}).problem(answer):
                raise InvalidError(f"The answer does not fit the pause's schema: {problem}")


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


def response_schema(pause: Pause, task: TaskRecord) -> Json:
    if isinstance(pause.request, records.HumanTask):
        declared = task.input.get("responseSchema")
        return declared if isinstance(declared, dict) else {}
    return pauses.form_of(pause) or _WORDS_OR_FIELDS


def answer(run: Run, pause_id: str, given: Json, actor: str) -> Pause:
    """`given` holds `response` or `verdicts`. Giving the same again changes nothing."""
    pause = run.pauses.get(pause_id)
    if pause is None:
        raise NotFoundError(f"No such pause: {pause_id}")
    task, key = run.tasks[pause.task], _key(pause_id, given)
    if pause.closed:
        if pause.answer_key == key:
            return pause
        how = f"answered by {pause.answered_by}" if pause.answered_by else task.status
        raise ConflictError(f"Pause {pause_id} is already settled: {how}")
    output = _output(pause, task, given)
    if isinstance(run, AgentRun):
        respond(run, output | {"pauseId": pause_id}, key, None, actor)
    else:
        results.from_outside(run, TaskResult(run.id, task.id, TaskStatus.COMPLETED, output), actor)
        pause.answer_key = key
    return pause


def check_update(run: Run, result: TaskResult) -> None:
    """The task routes can answer an agent's pause too, and must not get past its checks."""
    pause = run.open_pauses.get(result.task_id)
    if pause and isinstance(run, AgentRun) and result.status is TaskStatus.COMPLETED:
        _check_fit(run, pause, result.output_data)


def check_reference(run: Run, ref: str) -> None:
    """Without its turn's number, a reference means whichever pause is the latest."""
    if ref not in run.latest and (task := run.current.get(ref)):
        refuse_if_unseen(run, run.open_pauses.get(task.id))


def _output(pause: Pause, task: TaskRecord, given: Json) -> Json:
    if not given:
        raise InvalidError("An answer needs `response` or `verdicts`")
    if len(given) > 1:
        raise ConflictError("The answer is ambiguous: it has both `response` and `verdicts`")
    if VERDICTS in given:
        if not isinstance(pause.request, records.Approval):
            raise InvalidError(f"Pause {pause.id} has no calls to judge: send `response`")
        return given
    response = given["response"]
    if problem := schema_for(response_schema(pause, task)).problem(response):
        raise InvalidError(f"`response` does not fit the pause's schema: {problem}")
    return response if isinstance(response, dict) else given


def _key(pause_id: str, given: Json) -> str:
    return sha256(msgspec.json.encode([pause_id, given], order="sorted")).hexdigest()
