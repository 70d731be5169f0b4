"""A reviewer's verdict on each gated call. Unlike a plain no, a rejection here ends nothing."""

import msgspec

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import ConflictError, InvalidError
from tenuto.model.records import GatedCall, Pause, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.agenda import do_next
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.call_checks import misfit
from tenuto.rules.agents.calling.http_tool import path_problem
from tenuto.rules.agents.guardrails.duties import ON_ARGUMENTS
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.schemas import schema_for

KEY = "verdicts"

_SCHEMA = {
    "type": "object",
    "additionalProperties": {
        "type": "object",
        "properties": {
            "approved": {"type": "boolean"},
            "args": {"type": ["object", "null"]},
            "reason": {"type": ["string", "null"]},
        },
        "required": ["approved"],
        "additionalProperties": False,
    },
}


def check(run: AgentRun, pause: Pause, answer: Json) -> None:
    if others := sorted(answer.keys() - {KEY}):
        raise ConflictError(f"The answer is ambiguous: it has both `{KEY}` and `{others[0]}`")
    verdicts, ids = answer[KEY], [call.id for call in pause.calls]
    if problem := schema_for(_SCHEMA).problem(verdicts):
        raise InvalidError(f"In `{KEY}`: {problem}")
    if unknown := sorted(verdicts.keys() - ids):
        raise InvalidError(f"The pause has no call '{unknown[0]}'. It has: {', '.join(ids)}")
    if missing := [call_id for call_id in ids if call_id not in verdicts]:
        raise ConflictError(f"The answer is ambiguous: it has no verdict on {', '.join(missing)}")
    for call in pause.calls:
        if problem := _edit_problem(run, call, verdicts[call.id]):
            raise InvalidError(f"The `args` of {call.id} cannot be used: {problem}")


def _edit_problem(run: AgentRun, call: GatedCall, verdict: Json) -> str | None:
    if (args := verdict.get("args")) is None:
        return None
    if not verdict["approved"]:
        return "the call is rejected"
    schema, http = run.agent.tools[call.name].input_schema, run.agent.http.get(call.name)
    return (misfit(schema, args) if schema else None) or (http and path_problem(http, args)) or None


def are_in(run: AgentRun, task: TaskRecord) -> bool:
    return task.status is TaskStatus.COMPLETED and KEY in task.output and not run.progress.stopping


def carry_out(run: AgentRun, pause: Pause, task: TaskRecord) -> None:
    """Edited calls go back to their guardrails, which have not seen the new arguments."""
    asked = {call.task_reference_name: call for call in tools.open_calls(run)}
    for call in pause.calls:
        verdict = task.output[KEY][call.id]
        call.approved, reason = verdict["approved"], verdict.get("reason") or ""
        if not call.approved:
            tools.decline(run, asked[call.id], "A reviewer rejected it.", reason)
            continue
        if verdict.get("args") is not None and _differ(verdict["args"], call.args):
            call.edited = verdict["args"]
            _tell(run, call, f"changed its arguments to {as_text(call.edited)}")
        if reason:
            _tell(run, call, f"added: {reason}")
    run.changes.pauses[pause.id] = pause
    do_next(run, tools.DUTY.name)
    if any(call.edited is not None for call in pause.calls):
        do_next(run, ON_ARGUMENTS.name)


def _differ(edited: Json, args: Json) -> bool:
    """As JSON, since Python takes true for 1."""
    return msgspec.json.encode(edited, order="sorted") != msgspec.json.encode(args, order="sorted")


def _tell(run: AgentRun, call: GatedCall, what: str) -> None:
    note = f"The reviewer of {call.id} ({call.name}) {what}"
    run.progress.notes = [*run.progress.notes, note]
