"""Waiting for a person: a `human` tool's question, an approval, a review, or a choice."""

from typing import NamedTuple

from tenuto.model.codec import Json, as_text
from tenuto.model.records import Doer, GatedCall, Pause, TaskRecord
from tenuto.model.tasks import HUMAN, PULL_WORKFLOW_MESSAGES, TaskStatus
from tenuto.model.yes_or_no import plain_yes_or_no
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.people.pause_deadlines import set_deadline
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import new_task, open_pause, schedule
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

# Where the SDK's calls and an AGENT task put a person's words.
TEXT_KEYS = ("result", "message", "output", "response")


class Verdict(NamedTuple):
    approved: bool | None  # None when the reviewer said something else
    comment: str = ""


def ask_approval(run: AgentRun, calls: list[GatedCall]) -> None:
    name, ref = _approval_names(run)
    task = new_task(run, ref, HUMAN, name, Doer.PERSON)
    task.input = {"toolCalls": [shown(call) for call in calls]}
    _open(run, task, calls=calls)


def approved_calls(run: AgentRun) -> dict[str, GatedCall]:
    """The calls of this turn that a reviewer has let through, by id."""
    task = run.latest.get(_approval_names(run)[1]) if run.pauses else None
    return {call.id: call for call in run.pauses[task.id].calls if call.approved} if task else {}


def _approval_names(run: AgentRun) -> tuple[str, str]:
    name = f"{run.agent.config.name}_approval_human"
    return name, f"{name}__{run.progress.turn}"


def ask_question(run: AgentRun, call: Call) -> None:
    task = new_task(run, call.id, HUMAN, call.name, Doer.PERSON)
    task.input = call.arguments
    _open(run, task, question=as_text(call.arguments.get("question") or call.arguments))


def await_message(run: AgentRun, task: TaskRecord) -> None:
    _open(run, task, question="Waiting for a message")


def ask_review(run: AgentRun, duty: str, guardrail: str, message: str, content: str) -> None:
    name = f"{run.agent.config.name}_guardrail_human"
    task = new_task(run, f"{name}__{run.progress.turn}", HUMAN, name, Doer.PERSON)
    task.duty, task.input = duty, {"guardrail": guardrail, "message": message, "content": content}
    question = f"The guardrail '{guardrail}' objects: {message}\nApprove this?\n\n{content}"
    _open(run, task, question, review=True)


def ask_choice(run: AgentRun, duty: str, members: list[str]) -> None:
    name = f"{run.agent.config.name}_pick_agent"
    task = new_task(run, f"{name}__{run.progress.turn}", HUMAN, name, Doer.PERSON)
    task.duty, task.input = duty, {"agents": members}
    _open(run, task, f"Who speaks next? Choose one of: {', '.join(members)}", choices=members)


def ask_input(run: AgentRun, duty: str, ref: str, name: str, question: str, shown: Json) -> None:
    task = new_task(run, ref, HUMAN, name, Doer.PERSON)
    task.duty, task.input = duty, shown
    _open(run, task, question)


def ask(
    run: AgentRun, duty: str, ref: str, kind: str, question: str, schema: Json, shown: Json
) -> TaskRecord:
    """Put a question of a rule's own `kind`. `shown` is what a person needs to know to answer.

    The duty's `ended` hears of the task. If that is COMPLETED, its output fits `schema`.
    """
    task = new_task(run, ref, HUMAN, f"{run.agent.config.name}_{kind}_human", Doer.PERSON)
    task.duty, task.input = duty, shown
    _open(run, task, question, kind=kind, schema=schema)
    return task


def _open(
    run: AgentRun,
    task: TaskRecord,
    question: str = "",
    calls: list[GatedCall] | None = None,
    review: bool = False,
    choices: list[str] | None = None,
    kind: str = "",
    schema: Json | None = None,
) -> None:
    task.iteration = run.progress.turn
    schedule(run, task)
    pause = open_pause(run, task, question, calls)
    pause.review, pause.choices = review, choices or []
    pause.kind, pause.schema = kind, schema
    pause.unseen = _may_follow_another(run)
    set_deadline(run, task, pause)
    if len(run.open_pauses) == 1:
        announce(run)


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


def pending_tool(run: AgentRun, pause: Pause) -> Json:
    task = run.tasks[pause.task]
    pending = {"pauseId": pause.id, "taskRefName": task.ref}
    if task.type == PULL_WORKFLOW_MESSAGES:
        return pending | {"tool_name": task.name, "parameters": task.input}
    if pause.schema is not None:
        asked = {"kind": pause.kind, "question": pause.question, "response_schema": pause.schema}
        return pending | asked | {"parameters": task.input}
    if pause.review:
        widgets = _widgets(approved="radio", edited_output="textarea", reason="textarea")
        return pending | {
            "parameters": task.input,
            "response_schema": _REVIEW_SCHEMA,
            "response_ui_schema": widgets,
        }
    if pause.choices:
        return pending | {
            "parameters": task.input,
            "question": pause.question,
            "response_schema": form_of(pause),
            "response_ui_schema": _widgets(selected="select"),
        }
    if not pause.calls:
        return pending | {
            "tool_name": task.name,
            "parameters": task.input,
            "question": pause.question,
            "response_schema": _QUESTION_SCHEMA,
            "response_ui_schema": _widgets(response="textarea"),
        }
    return pending | {
        "tool_name": pause.calls[0].name,
        "parameters": pause.calls[0].args,
        "toolCalls": [shown(call) for call in pause.calls],
        "response_schema": _APPROVAL_SCHEMA,
        "response_ui_schema": _widgets(approved="radio", reason="textarea"),
    }


def form_of(pause: Pause) -> Json | None:
    """The schema of the answer, unless any words will do."""
    if pause.calls:
        return _APPROVAL_SCHEMA
    if pause.choices:
        selected = {"selected": {"type": "string", "enum": pause.choices}}
        return {"type": "object", "properties": selected, "required": ["selected"]}
    return _REVIEW_SCHEMA if pause.review else pause.schema


def prompt_for(pause: Pause) -> str:
    if not pause.calls:
        return pause.question
    return f"Approve {' and '.join(f'{call.name}({as_text(call.args)})' for call in pause.calls)}?"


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
    spellings = ((each, (each.casefold(), str(place))) for place, each in enumerate(choices))
    return next((each for each, known in spellings if name.casefold() in known), None)


def shown(call: GatedCall) -> Json:
    return {"id": call.id, "name": call.name, "args": call.args}


def _widgets(**widgets: str) -> Json:
    return {"ui:order": list(widgets)} | {name: {"ui:widget": w} for name, w in widgets.items()}
