"""A round of tool calls. Every call ends with exactly one result in the history, run or not."""

from msgspec.structs import replace

from tenuto.model.chat import Message, ToolCall
from tenuto.model.codec import Json, as_text, encode, parse
from tenuto.model.guardrails import Guardrail
from tenuto.model.limits import LIMITS
from tenuto.model.records import Doer, GatedCall, Pause, TaskRecord
from tenuto.model.tasks import HTTP, RETRIABLE, TaskStatus
from tenuto.rules.agents.agenda import Duty, Phase, replan
from tenuto.rules.agents.calling.call_checks import objection
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.calling.payloads import STATE_IN, STATE_OUT
from tenuto.rules.agents.ending.outcome import REJECTED, conclude
from tenuto.rules.agents.guardrails import in_worker
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun, timed
from tenuto.rules.agents.teams import children
from tenuto.rules.agents.tool_types import TOOL_TYPES, agent_tool
from tenuto.rules.tasks.lifecycle import finish, new_task, schedule
from tenuto.rules.tasks.retries import next_attempt, retry_delay_ms

# Not `call_...`, since the SDK reports every task so named as a tool call that was made.
_NOT_RUN = "not_run_"


def begin_round(run: AgentRun, calls: list[Call]) -> None:
    admitted: list[Call] = []
    for call in calls:
        if problem := call.problem or objection(run, run.agent.tools[call.name], call, admitted):
            decline(run, call.for_history, problem)
        else:
            admitted.append(call)
    replan(run, Phase.CALLING)


def pending_calls(run: AgentRun) -> list[Call]:
    """The calls of this round that are neither started nor declined."""
    return [Call(c, parse(c.arguments)) for c in open_calls(run) if task_of(run, c) is None]


def _make_calls(run: AgentRun) -> None:
    calls, tools = pending_calls(run), run.agent.tools
    approved = pauses.approved_calls(run)
    gated = [
        GatedCall(call.id, call.name, call.arguments)
        for call in calls
        if tools[call.name].approval_required and call.id not in approved
    ]
    if run.progress.stopping:
        for call in calls:
            decline(run, call.for_history, "The run was stopped.")
    elif gated:
        pauses.ask_approval(run, gated)  # the whole round waits, as a rejection ends the run
    else:
        for call in calls:
            _start(run, call)


def reviewed(run: AgentRun, pause: Pause, verdict: pauses.Verdict) -> None:
    gated = {call.id for call in pause.calls}
    for gated_call in pause.calls:
        gated_call.approved = verdict.approved is True
    rejected = verdict.approved is False and not run.progress.stopping
    for call in open_calls(run):
        if task_of(run, call) is not None:
            continue
        if run.progress.stopping:
            decline(run, call, "The run was stopped.")
        elif rejected:
            decline(run, call, "A reviewer rejected it.")
        elif verdict.approved or call.task_reference_name not in gated:
            _start(run, Call(call, parse(call.arguments)))
        else:
            decline(run, call, "The reviewer did not approve it, and replied.", verdict.comment)
    if rejected:
        report_results(run)
        conclude(run, REJECTED, rejection=verdict.comment or "Rejected by a reviewer")
    elif verdict.approved and verdict.comment:
        run.progress.notes = [*run.progress.notes, f"The reviewer added: {verdict.comment}"]


def ended(run: AgentRun, task: TaskRecord) -> None:
    if task.ref.startswith(_NOT_RUN):
        return
    if task.status is TaskStatus.TIMED_OUT:
        run.on_abandoned(task)
    guardrails = guardrails_of(run, task.name)
    final = run.progress.stopping or in_worker.turned_down(task, guardrails)
    if not final and (delay_ms := retry_delay_ms(run, task)) is not None:
        schedule(run, next_attempt(run, task, delay_ms))
        return
    if agent_tool.fails_parent(run, task):
        children.fail_for_want_of(run, task)
        return
    if task.status in RETRIABLE:
        task.status = TaskStatus.COMPLETED_WITH_ERRORS  # the model is told, and the run goes on
    if task.type != HTTP and (size := len(encode(task.output))) > LIMITS.tool_result_bytes:
        task.status, task.output = TaskStatus.FAILED_WITH_TERMINAL_ERROR, {}
        task.reason = (
            f"The result of {task.name} is {size} bytes, "
            f"and the limit is {LIMITS.tool_result_bytes} (--max-tool-result-mb)"
        )
    if task.status is TaskStatus.COMPLETED:
        _merge_state(run, task)
    if task.status is not TaskStatus.CANCELED and not guardrails:  # else once they have seen it
        announce_result(run, task)
    if task.id in run.pauses:
        pauses.announce(run)


def announce_result(run: AgentRun, task: TaskRecord) -> None:
    """The SDK pairs a result with the call just before it, so both go out together."""
    run.emit("tool_call", task.seq)
    run.emit("tool_result", task.seq)


def overrule(run: AgentRun, task: TaskRecord, output: Json) -> None:
    task.output, task.overruled = output, True
    run.touch(task)


def guardrails_of(run: AgentRun, tool_name: str) -> list[Guardrail]:
    tool = run.agent.tools.get(tool_name)
    return tool.guardrails if tool else []


def report_results(run: AgentRun) -> None:
    """Answer the last reply's calls, in the order in which they were asked."""
    for call in open_calls(run):
        task = task_of(run, call)
        assert task is not None
        run.say(Message("tool", tool_call_id=call.task_reference_name), result_of=task.seq)


def open_calls(run: AgentRun) -> list[ToolCall]:
    """With a reviewer's edits. The history keeps what the model wrote."""
    calls = run.messages[-1].tool_calls or []
    if not (approved := pauses.approved_calls(run)):
        return calls
    return [_as_edited(call, approved.get(call.task_reference_name)) for call in calls]


def _as_edited(call: ToolCall, gated: GatedCall | None) -> ToolCall:
    if gated is None or gated.edited is None:
        return call
    return replace(call, arguments=as_text(gated.edited))


def task_of(run: AgentRun, call: ToolCall) -> TaskRecord | None:
    call_id = call.task_reference_name
    return run.latest.get(call_id) or run.latest.get(_NOT_RUN + call_id)


def _start(run: AgentRun, call: Call) -> None:
    tool = run.agent.tools[call.name]
    TOOL_TYPES[tool.tool_type](run, call)
    task = run.latest[call.id]
    task.at_most_once = run.agent.on_unknown_outcome(call.name) != "retry"
    if tool.timeout_seconds:
        task.policy = timed(task.policy, tool.timeout_seconds)
        run.touch(task)


def decline(run: AgentRun, call: ToolCall, why: str, feedback: str = "") -> None:
    task = new_task(run, _NOT_RUN + call.task_reference_name, "NOOP", call.name, Doer.RULES)
    task.iteration = run.progress.turn
    output = {"feedback": feedback} if feedback else {}
    finish(run, task, TaskStatus.SKIPPED, output, f"The tool was not run. {why}")


def _merge_state(run: AgentRun, task: TaskRecord) -> None:
    """A tool hands back its whole state. Taking only what it changed spares its siblings' work."""
    updates, given = task.output.get(STATE_OUT), task.input.get(STATE_IN)
    if isinstance(updates, dict) and isinstance(given, dict):
        state = run.execution.variables
        run.execution.variables = state | {
            key: _merged(state.get(key), given.get(key, []), value)
            for key, value in updates.items()
            if key not in given or given[key] != value
        }


def _merged(current: object, given: object, returned: object) -> object:
    """What a tool appended to a list goes after what its siblings appended."""
    match current, given, returned:
        case list(now), list(before), list(after) if after[: len(before)] == before:
            return now + after[len(before) :]
    return returned


DUTY = Duty("tools", _make_calls)
