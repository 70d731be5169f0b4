"""The inbox's view of a pause, in an agent's run or a workflow, and an answer given there."""

from hashlib import sha256

import msgspec

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.records import Kind, Pause, TaskRecord
from tenuto.model.tasks import PULL_WORKFLOW_MESSAGES, TaskResult, TaskStatus
from tenuto.rules.agents.people import pauses, verdicts
from tenuto.rules.agents.people.respond import check_fit, refuse_if_unseen, respond
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.schemas import schema_for
from tenuto.rules.tasks import results
from tenuto.rules.tasks.run import Run

_WORDS_OR_FIELDS = {"type": ["string", "object"], "minLength": 1, "minProperties": 1}


def kind_of(run_kind: Kind, pause: Pause, task: TaskRecord) -> str:
    if run_kind is not Kind.AGENT:
        return "task"
    signs = {
        pause.kind: pause.kind,
        "approval": pause.calls,
        "review": pause.review,
        "choice": pause.choices,
        "message": task.type == PULL_WORKFLOW_MESSAGES,
    }
    return next((kind for kind, sign in signs.items() if sign), "question")


def question_of(pause: Pause, task: TaskRecord) -> str:
    return pause.question or as_text(task.input.get("question") or task.name)


def response_schema(run_kind: Kind, pause: Pause, task: TaskRecord) -> Json:
    if run_kind is not Kind.AGENT:
        declared = task.input.get("responseSchema")
        return declared if isinstance(declared, dict) else {}
    schema = pauses.form_of(pause)
    return _WORDS_OR_FIELDS if schema is None else schema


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
    output = _output(run, pause, task, given)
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
        check_fit(run, pause, result.output_data)


def check_reference(run: Run, ref: str) -> None:
    """Without its turn's number, a reference means whichever pause is the latest."""
    if ref not in run.latest and (task := run.current.get(ref)):
        refuse_if_unseen(run, run.open_pauses.get(task.id))


def _output(run: Run, pause: Pause, task: TaskRecord, given: Json) -> Json:
    if not given:
        raise InvalidError("An answer needs `response` or `verdicts`")
    if len(given) > 1:
        raise ConflictError("The answer is ambiguous: it has both `response` and `verdicts`")
    if verdicts.KEY in given:
        if not pause.calls:
            raise InvalidError(f"Pause {pause.id} has no calls to judge: send `response`")
        return given
    response = given["response"]
    if problem := schema_for(response_schema(run.execution.kind, pause, task)).problem(response):
        raise InvalidError(f"`response` does not fit the pause's schema: {problem}")
    return response if isinstance(response, dict) else given


def _key(pause_id: str, given: Json) -> str:
    return sha256(msgspec.json.encode([pause_id, given], order="sorted")).hexdigest()
