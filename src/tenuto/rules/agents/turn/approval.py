"""Approval of gated calls. The whole round waits, since a plain no ends the run.

Every answer, from any route or a deadline, becomes one decision for each call. The path is
`model_call._read_reply`, `tool_calls.begin_round`, `_ask` here, `commands/answers.respond`,
`_answered` here, `tool_calls.start_call` and `tool_results.take_result`.
"""

from typing import NamedTuple

import msgspec

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import ConflictError, InvalidError
from tenuto.model.records import APPROVAL_STEP, Approval, CallStatus, GatedCall, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.pauses import VERDICTS
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import REJECTED, Jump, Result, Step, conclude
from tenuto.rules.agents.turn import tool_calls
from tenuto.rules.agents.turn.tool_calls import Call, decline, waiting_calls
from tenuto.rules.agents.turn.tool_results import report_results
from tenuto.rules.json_schema import schema_for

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
_REJECTED = "A reviewer rejected it."


class Decision(NamedTuple):
    approved: bool | None  # None when the reviewer said something else
    args: Json | None = None
    reason: str = ""


def _ask(run: AgentRun) -> None:
    gated = []
    for call in waiting_calls(run):
        state = tool_calls.state_of(run, call.id)
        if state.status is CallStatus.PROPOSED and run.agent.tools[call.name].approval_required:
            state.status = CallStatus.AWAITING_APPROVAL
            gated.append(GatedCall(call.id, call.name, call.arguments))
    if gated:
        name = f"{run.agent.config.name}_approval_human"
        details = {"toolCalls": [pauses.shown(call) for call in gated]}
        ref = f"{name}__{run.state.turn}"
        pauses.ask(run, APPROVAL_STEP, ref, name, Approval(gated), "", details)


def decision_on(call: GatedCall, task: TaskRecord) -> Decision:
    if not _has_verdicts(task):
        verdict = pauses.verdict_of(task)
        return Decision(verdict.approved, reason=verdict.comment)
    given = task.output[VERDICTS][call.id]
    args = given.get("args")
    edited = args if args is not None and _differ(args, call.args) else None
    return Decision(given["approved"], edited, given.get("reason") or "")


def _answered(run: AgentRun, task: TaskRecord) -> Result:
    pause = run.changes.pauses[task.id] = run.pauses[task.id]
    gated = pauses.gated_calls(pause)
    decisions = {call.id: decision_on(call, task) for call in gated}
    for call in gated:
        call.approved, call.edited = decisions[call.id].approved is True, decisions[call.id].args
    if run.stopping:
        return None
    plain = None if _has_verdicts(task) else pauses.verdict_of(task)
    if plain and plain.approved is False:
        for waiting in waiting_calls(run):
            decline(run, waiting, _REJECTED)
        report_results(run)
        return conclude(REJECTED, rejection=plain.comment or "Rejected by a reviewer")
    for waiting in waiting_calls(run):
        if decision := decisions.get(waiting.id):
            _apply(run, waiting, decision, tell=plain is None)
    if plain and plain.approved and plain.comment:
        run.add_note(f"The reviewer added: {plain.comment}")
    # The guardrails (`hooks.guardrails.ON_ARGUMENTS`) have not seen the new arguments.
    return Jump("tool_guardrail") if any(call.edited is not None for call in gated) else None


def _apply(run: AgentRun, call: Call, decision: Decision, tell: bool) -> None:
    if not decision.approved:
        unclear = "The reviewer did not approve it, and replied."
        decline(run, call, unclear if decision.approved is None else _REJECTED, decision.reason)
        return
    state = tool_calls.state_of(run, call.id)
    state.status, state.edited = CallStatus.APPROVED, decision.args
    reviewer = f"The reviewer of {call.id} ({call.name})"
    if decision.args is not None:
        run.add_note(f"{reviewer} changed its arguments to {as_text(decision.args)}")
    if tell and decision.reason:
        run.add_note(f"{reviewer} added: {decision.reason}")


def _has_verdicts(task: TaskRecord) -> bool:
    return task.status is TaskStatus.COMPLETED and VERDICTS in task.output


def _differ(edited: Json, args: Json) -> bool:
    """As JSON, since Python takes true for 1."""
    return msgspec.json.encode(edited, order="sorted") != msgspec.json.encode(args, order="sorted")


def check_verdicts(run: AgentRun, calls: list[GatedCall], answer: Json) -> None:
    if others := sorted(answer.keys() - {VERDICTS}):
        raise ConflictError(f"The answer is ambiguous: it has both `{VERDICTS}` and `{others[0]}`")
    verdicts, ids = answer[VERDICTS], [call.id for call in calls]
    if problem := schema_for(_SCHEMA).problem(verdicts):
        raise InvalidError(f"In `{VERDICTS}`: {problem}")
    if unknown := sorted(verdicts.keys() - ids):
        raise InvalidError(f"The pause has no call '{unknown[0]}'. It has: {', '.join(ids)}")
    if missing := [call_id for call_id in ids if call_id not in verdicts]:
        raise ConflictError(f"The answer is ambiguous: it has no verdict on {', '.join(missing)}")
    for call in calls:
        if problem := _edit_problem(run, call, verdicts[call.id]):
            raise InvalidError(f"The `args` of {call.id} cannot be used: {problem}")


def _edit_problem(run: AgentRun, call: GatedCall, verdict: Json) -> str | None:
    if (args := verdict.get("args")) is None:
        return None
    if not verdict["approved"]:
        return "the call is rejected"
    schema = run.input_schema(call.name)
    problem = tool_calls.schema_problem(schema, args) if schema else None
    return problem or run.agent.tool_types[call.name].argument_problem(args)


APPROVAL = Step(APPROVAL_STEP, _ask, _answered, lambda agent: agent.has_gated_tools)
