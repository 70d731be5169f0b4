"""Approval of gated calls. The whole round waits, since a plain no ends the run.

Every answer, from any route or a deadline, becomes one decision for each call. The path is
`model_call._read_reply`, `tool_calls.begin_round`, `_ask` here, `commands/answers.respond`,
`_answered` here, `tool_calls.start_call` and `tool_results.take_result`.
"""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import ConflictError, InvalidError
from tenuto.model.records import APPROVAL_STEP, Approval, CallStatus, GatedCall, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core import pauses, world
from tenuto.rules.agents.core.pauses import VERDICTS
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import REJECTED, Jump, Result, Step, conclude
from tenuto.rules.agents.turn import tool_calls
from tenuto.rules.agents.turn.tool_calls import Call, decline, state_of, waiting_calls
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
    calls = [c for c in waiting_calls(run) if state_of(run, c.id).status is CallStatus.PROPOSED]
    gated = [call for call in calls if run.agent.tools[call.name].approval_required]
    if run.world is None:
        _open(run, gated)
    elif not _answer_from_recording(run, gated):
        _ask_in_world(run, calls)


def _open(run: AgentRun, calls: list[Call]) -> TaskRecord | None:
    if not calls:
        return None
    for call in calls:
        state_of(run, call.id).status = CallStatus.AWAITING_APPROVAL
    gated = _as_gated(calls)
    details = {"toolCalls": [pauses.shown(call) for call in gated]}
    pauses.ask(run, APPROVAL_STEP, _ref(run), _name(run), Approval(gated), "", details)
    return run.latest[_ref(run)]


def _as_gated(calls: list[Call]) -> list[GatedCall]:
    return [GatedCall(call.id, call.name, call.arguments) for call in calls]


def _name(run: AgentRun) -> str:
    return f"{run.agent.config.name}_approval_human"


def _ref(run: AgentRun) -> str:
    return f"{_name(run)}__{run.state.turn}"


def _answer_from_recording(run: AgentRun, gated: list[Call]) -> bool:
    """It brings back the reviewer's edits and remarks. It never lets a call really be made."""
    really_made = (world.is_live(run, c.name) and not world.copy_for(run, c.id) for c in gated)
    if not gated or _ref(run) in run.latest or any(really_made):
        return False
    asked = world.approval_arguments(_as_gated(gated))
    if not (found := world.recordings_of(run, world.APPROVAL_NAME, asked)):
        return False
    before = (world.approval_arguments(pauses.gated_calls(p)) for p in run.pauses.values())
    recorded = found[min(sum(each == asked for each in before), len(found) - 1)]
    if VERDICTS in recorded.output:
        verdicts = dict(zip((call.id for call in gated), recorded.output[VERDICTS], strict=True))
        recorded = replace(recorded, output={VERDICTS: verdicts})
    task = _open(run, gated)
    assert task is not None
    world.end_with(run, task, recorded, "recorded")
    return True


def _ask_in_world(run: AgentRun, calls: list[Call]) -> None:
    """Only a call that would really be made needs a person."""

    def needs_a_person(call: Call) -> bool:
        if world.has_stand_in(run, call.id, call.name, call.arguments):
            return False
        if world.holds_the_fork(run, call.id):
            return False
        is_gated = run.agent.tools[call.name].approval_required
        if world.has_effects(run, call.name):
            return is_gated or not world.is_live(run, call.name)
        return is_gated and may_ask

    may_ask = world.world_of(run).on_miss == "ask"
    real = list(filter(needs_a_person, calls))
    if not may_ask:
        for call in real:
            decline(run, call, "It needs approval, and nobody can be asked.")
    elif (task := _open(run, real)) and not all(world.is_live(run, call.name) for call in real):
        run.pauses[task.id].default = None  # a deadline must not approve what a fork repeats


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
    edited = any(call.edited is not None for call in gated)
    if task.is_stand_in:  # a call that has no recording still needs a person
        for waiting in waiting_calls(run):
            state_of(run, waiting.id).status = CallStatus.PROPOSED
        return Jump("tool_guardrail" if edited else APPROVAL_STEP)
    return Jump("tool_guardrail") if edited else None


def _apply(run: AgentRun, call: Call, decision: Decision, tell: bool) -> None:
    if not decision.approved:
        unclear = "The reviewer did not approve it, and replied."
        decline(run, call, unclear if decision.approved is None else _REJECTED, decision.reason)
        return
    state = state_of(run, call.id)
    state.status = CallStatus.APPROVED
    state.edited = state.edited if decision.args is None else decision.args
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
    if call.id in run.latest:  # a fork holds its task, which is made already
        return "it can only be approved or rejected"
    schema = run.input_schema(call.name)
    problem = tool_calls.schema_problem(schema, args) if schema else None
    return problem or run.agent.tool_types[call.name].argument_problem(args)


APPROVAL = Step(APPROVAL_STEP, _ask, _answered, lambda agent: agent.has_gated_tools)
