"""Waiting for a person: opening a pause, showing it, and reading its answer."""

from typing import NamedTuple

from tenuto.model import records
from tenuto.model.codec import Json, as_text
from tenuto.model.pause_wording import plain_yes_or_no
from tenuto.model.records import TOOLS_STEP, Executor, GatedCall, Pause, TaskRecord
from tenuto.model.tasks import HUMAN, PULL_WORKFLOW_MESSAGES, TaskStatus
from tenuto.rules.agents.core.run import AgentRun, timed
from tenuto.rules.tasks.lifecycle import open_pause, schedule
from tenuto.rules.tasks.run import Run

_APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}
_REVIEW_SCHEMA = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "edited_output": {"type": "string"},
        "reason": {"type": "string"},
    },
    "required": ["approved"],
}
_QUESTION_SCHEMA = {"type": "object", "properties": {"response": {"type": "string"}}}

_OUTCOME_SCHEMA = {
    "type": "object",
    "properties": {
        "happened": {"type": "boolean", "description": "Whether the call had its effect"},
        "result": {"description": "If it did, what the model is told that it returned"},
        "retry": {"type": "boolean", "description": "If it did not, false gives the call up"},
    },
    "required": ["happened"],
    "additionalProperties": False,
}

VERDICTS = "verdicts"  # in an answer that decides each gated call by itself
# Where the SDK's calls and an AGENT task put a person's words.
TEXT_KEYS = ("result", "message", "output", "response")


class Verdict(NamedTuple):
    approved: bool | None  # None when the reviewer said something else
    comment: str = ""


def ask(
    run: AgentRun,
    step: str,
    ref: str,
    name: str,
    request: records.PauseRequest,
    question: str,
    details: Json,
) -> None:
    task_type = PULL_WORKFLOW_MESSAGES if isinstance(request, records.AwaitedMessage) else HUMAN
    task = run.new_task(step, ref, task_type, name, Executor.PERSON)
    task.input = details
    schedule(run, task)
    pause = open_pause(run, task, request, question)
    pause.unseen = _may_follow_another(run)
    _set_deadline(run, task, pause)
    if len(run.open_pauses) == 1:
        announce(run)


def _set_deadline(run: AgentRun, task: TaskRecord, pause: Pause) -> None:
    """A deadline is the task's timeout, with an answer to give when that is up."""
    agent, calls = run.agent, gated_calls(pause)
    tools = [task.name] if task.step == TOOLS_STEP else [call.name for call in calls]
    own = [agent.own_pause_deadline(tool) for tool in tools] or [None]
    deadlines = [deadline or agent.pause_deadline for deadline in own]
    seconds = min((deadline.seconds for deadline in deadlines if deadline), default=0)
    if not seconds:
        return
    task.policy = timed(task.policy, seconds)
    run.touch(task)
    # One call's deadline must not approve another before its time.
    defaults = [each.default if each and each.seconds == seconds else None for each in deadlines]
    if all(default is None for default in defaults):
        return
    if calls:
        rejected = {"approved": False, "reason": "Nobody answered in time."}
        verdicts = [{"approved": True} if default is True else rejected for default in defaults]
        pause.default = {VERDICTS: {c.id: v for c, v in zip(calls, verdicts, strict=True)}}
    elif not agent.tools[task.name].approval_required:  # or its default is a verdict
        pause.default = {"response": defaults[0]}


def _may_follow_another(run: AgentRun) -> bool:
    """A lone run's first pause cannot, which spares most runs the commit that says it was seen."""
    in_a_tree = run.agent.children or run.execution.root_id != run.id
    return bool(len(run.pauses) > 1 or in_a_tree or run.execution.epoch)


def unseen(run: Run) -> set[str]:
    return {pause.id for pause in run.open_pauses.values() if pause.unseen}


def note_seen(run: Run, pause_ids: set[str]) -> None:
    for pause_id in unseen(run) & pause_ids:
        pause = run.changes.pauses[pause_id] = run.pauses[pause_id]
        pause.unseen = False


def has_settled_one(run: Run) -> bool:
    """A restart deletes a run's pauses, so it counts too."""
    return len(run.pauses) > len(run.open_pauses) or run.execution.epoch > 0


def current(run: Run) -> Pause | None:
    """Questions are put to people one at a time, in the order in which they were asked."""
    return next(iter(run.open_pauses.values()), None)


def announce(run: AgentRun) -> None:
    if pause := current(run):
        run.emit("waiting", pendingTool=pending_tool(run, pause), content=prompt_for(pause))


def gated_calls(pause: Pause) -> list[GatedCall]:
    return pause.request.calls if isinstance(pause.request, records.Approval) else []


def is_yes_or_no(pause: Pause) -> bool:
    return isinstance(pause.request, records.Approval | records.GuardrailReview)


def pending_tool(run: AgentRun, pause: Pause) -> Json:
    """The pause as the SDK knows it."""
    task, question = run.tasks[pause.task], pause.question
    pending = {"pauseId": pause.id, "taskRefName": task.ref, "parameters": task.input}
    form = {"response_schema": form_of(pause) or _QUESTION_SCHEMA}
    match pause.request:
        case records.AwaitedMessage():
            return pending | {"tool_name": task.name}
        case records.Approval(calls):
            first = {"tool_name": calls[0].name, "parameters": calls[0].args}
            form |= _widgets(approved="radio", reason="textarea")
            return pending | first | {"toolCalls": [shown(call) for call in calls]} | form
        case records.GuardrailReview():
            form |= _widgets(approved="radio", edited_output="textarea", reason="textarea")
            return pending | form
        case records.Choice():
            return pending | {"question": question} | form | _widgets(selected="select")
        case records.Question():
            form |= _widgets(response="textarea")
            return pending | {"tool_name": task.name, "question": question} | form
    return pending | {"kind": pause.kind, "question": question} | form


def form_of(pause: Pause) -> Json | None:
    """The schema of the answer, unless any words will do."""
    match pause.request:
        case records.Approval():
            return _APPROVAL_SCHEMA
        case records.GuardrailReview():
            return _REVIEW_SCHEMA
        case records.UnknownOutcome():
            return _OUTCOME_SCHEMA
        case records.Choice(members):
            selected = {"selected": {"type": "string", "enum": members}}
            return {"type": "object", "properties": selected, "required": ["selected"]}
        case records.BudgetTopUp(limits):
            bounds = {"minimum": 0, "maximum": 1e15}
            amounts = {
                n: {"type": "number" if n == "maxCost" else "integer"} | bounds for n in limits
            }
            return {"type": "object", "properties": {"approved": {"type": "boolean"}, **amounts}}
    return None


def prompt_for(pause: Pause) -> str:
    calls = " and ".join(f"{call.name}({as_text(call.args)})" for call in gated_calls(pause))
    return f"Approve {calls}?" if calls else pause.question


def verdict_of(task: TaskRecord) -> Verdict:
    if task.status is not TaskStatus.COMPLETED:
        return Verdict(False, task.reason)
    answer = dict(task.output)
    key = next((key for key in ("approved", *TEXT_KEYS) if key in answer), None)
    approved = None if key is None else plain_yes_or_no(answer[key])
    if key is not None and approved is not None:
        del answer[key]
    said = {key: value for key, value in answer.items() if value not in (None, "")}
    if len(said) == 1 and next(iter(said)) in ("reason", *TEXT_KEYS):
        return Verdict(approved, as_text(*said.values()))
    return Verdict(approved, as_text(said) if said else "")


def choice_in(answer: Json, choices: list[str]) -> str | None:
    """The member that an answer names. As in the SDK, a number counts from 0."""
    said = next((answer[key] for key in ("selected", "agent", *TEXT_KEYS) if key in answer), "")
    name = as_text(said).strip()
    if name in choices:
        return name
    spellings = ((each, (each.casefold(), str(index))) for index, each in enumerate(choices))
    return next((each for each, known in spellings if name.casefold() in known), None)


def shown(call: GatedCall) -> Json:
    return {"id": call.id, "name": call.name, "args": call.args}


def _widgets(**widgets: str) -> Json:
    fields = {name: {"ui:widget": widget} for name, widget in widgets.items()}
    return {"response_ui_schema": {"ui:order": list(widgets)} | fields}
