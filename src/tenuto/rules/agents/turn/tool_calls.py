"""A round of tool calls. Every call ends with exactly one result in the history, run or not."""

import re
from collections import Counter
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tenuto.model import records
from tenuto.model.agents import TOOL_NAME
from tenuto.model.chat import ChatReply, ToolCall
from tenuto.model.codec import Json, as_text, parse
from tenuto.model.definitions import TaskDef
from tenuto.model.errors import InvalidError
from tenuto.model.records import TOOLS_STEP, CallState, CallStatus, Executor, TaskRecord
from tenuto.model.tasks import PULL_WORKFLOW_MESSAGES, TaskStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core import pauses, world
from tenuto.rules.agents.core.children import start_child
from tenuto.rules.agents.core.run import AgentRun, timed
from tenuto.rules.agents.core.step import Goto, Result, Step
from tenuto.rules.agents.tool_types import base
from tenuto.rules.agents.tool_types.agent_tool import CHILD_ARGUMENTS
from tenuto.rules.agents.tool_types.base import STATE_IN, TaskSpec
from tenuto.rules.agents.turn import unknown_outcomes
from tenuto.rules.agents.turn.tool_results import record_declined, take_result, unreported_calls
from tenuto.rules.json_schema import schema_for
from tenuto.rules.tasks import posted_messages
from tenuto.rules.tasks.lifecycle import finish, schedule

_CUT_OFF = "The call was cut off by the length limit. Make it again, with shorter arguments."
_QUOTED_CHARS = 200
_WAITING = (CallStatus.PROPOSED, CallStatus.AWAITING_APPROVAL, CallStatus.APPROVED)


class Call(NamedTuple):
    for_history: ToolCall  # whatever the model sent, this is valid for a strict provider
    arguments: Json
    problem: str | None = None

    @property
    def id(self) -> str:
        return self.for_history.task_reference_name

    @property
    def name(self) -> str:
        return self.for_history.name


def read_calls(agent: Agent, turn: int, reply: ChatReply) -> list[Call]:
    """Nothing is repaired: the model is told of a bad call."""
    asked = reply.message.tool_calls or []
    truncated = reply.finish_reason == "LENGTH"
    return [
        _read(agent, f"call_{turn}_{position}", call, truncated and position == len(asked) - 1)
        for position, call in enumerate(asked)
    ]


def _read(agent: Agent, call_id: str, asked: ToolCall, maybe_cut: bool) -> Call:
    name = asked.name if re.match(TOOL_NAME, asked.name) else "invalid_name"
    text = asked.arguments.strip() or ("" if maybe_cut else "{}")
    arguments: Json = {}
    try:
        if not isinstance(value := parse(text), dict):
            raise InvalidError("The arguments must be a JSON object")
        arguments = value
        problem = (
            agent.tool_types[name].argument_problem(arguments) if name in agent.tools else None
        )
    except InvalidError as error:
        problem = _CUT_OFF if maybe_cut else f"{error}. You sent: {text[:_QUOTED_CHARS]}"
    if asked.name not in agent.tools:
        known = ", ".join(agent.tools) or "none"
        problem = f"There is no tool '{asked.name[:64]}'. The tools are: {known}."
    # Written afresh, as our parser takes what a provider's may not, such as half a character.
    return Call(ToolCall(call_id, name, as_text(arguments), asked.extra), arguments, problem)


def begin_round(run: AgentRun, calls: list[Call]) -> Goto:
    phase, admitted = records.Tools({}), Counter[str]()
    for call in calls:
        if problem := call.problem or _objection(run, call, admitted[call.name]):
            record_declined(run, call.id, call.name, problem)
            phase.calls[call.id] = CallState(CallStatus.DECLINED)
        else:
            admitted[call.name] += 1
            phase.calls[call.id] = CallState()
    return Goto(phase)


def _objection(run: AgentRun, call: Call, admitted: int) -> str | None:
    """Why the call must not run, after `admitted` calls of the same tool in its round."""
    tool = run.agent.tools[call.name]
    if tool.max_calls is not None:
        made = sum(t.step == TOOLS_STEP and t.name == tool.name for t in run.latest.values())
        if made + admitted >= tool.max_calls:
            return f"This run has used up its {tool.max_calls} calls of {tool.name} (maxCalls)."
    schema = run.input_schema(call.name)
    if schema and (problem := schema_problem(schema, call.arguments)):
        return f"The arguments do not fit its schema: {problem}"
    return None


def schema_problem(schema: Json, arguments: Json) -> str | None:
    """Null counts as leaving an optional argument out: the SDK writes `Optional[int]` as `int`."""
    required = schema.get("required")
    kept = required if isinstance(required, list) else ()
    given = {name: value for name, value in arguments.items() if value is not None or name in kept}
    return schema_for(schema).problem(given)


def state_of(run: AgentRun, call_id: str) -> CallState:
    assert isinstance(run.state.phase, records.Tools)
    return run.state.phase.calls[call_id]


def waiting_calls(run: AgentRun) -> list[Call]:
    """Those neither started nor declined, with any edit. The history keeps the model's own."""
    calls = ((call, state_of(run, call.task_reference_name)) for call in unreported_calls(run))
    return [
        Call(call, parse(call.arguments) if state.edited is None else state.edited)
        for call, state in calls
        if state.status in _WAITING
    ]


def decline(run: AgentRun, call: Call, why: str, feedback: str = "") -> None:
    state_of(run, call.id).status = CallStatus.DECLINED
    record_declined(run, call.id, call.name, why, feedback)


def _start_calls(run: AgentRun) -> None:
    for call in waiting_calls(run):
        if run.stopping:
            decline(run, call, "The run was stopped.")
        else:
            start_call(run, call)


def start_call(run: AgentRun, call: Call) -> None:
    state_of(run, call.id).status = CallStatus.STARTED
    _make_task(run, call, run.agent.tool_types[call.name].plan(call.arguments))
    task = run.latest[call.id]
    task.at_most_once = run.agent.on_unknown_outcome(call.name) != "retry"
    if seconds := run.agent.tools[call.name].timeout_seconds:
        task.policy = timed(task.policy, seconds)
        run.touch(task)


def _make_task(run: AgentRun, call: Call, spec: TaskSpec) -> None:
    def new(task_type: str, given: Json, executor: Executor = Executor.WORKER) -> TaskRecord:
        task = run.new_task(TOOLS_STEP, call.id, task_type, call.name, executor)
        task.input = given
        return task

    ask = partial(pauses.ask, run, TOOLS_STEP, call.id, call.name)
    match spec:
        case base.ServerTask(task_type):
            schedule(run, new(task_type, call.arguments))
        case base.WorkerTask(given):
            task = new(call.name, given | {STATE_IN: run.execution.variables})
            run.assign_to_worker(task, call.name)
            schedule(run, task)
        case base.InstantResult(output, error):
            task = new("INLINE", call.arguments, Executor.RULES)
            task.started = run.now
            status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if error else TaskStatus.COMPLETED
            finish(run, task, status, output, error)
        case base.AskPerson(question):
            ask(records.Question(), question, call.arguments)
        case base.TakeMessages(size, blocking) if (
            blocking and not run.execution.posted
        ) or world.has_recorded_messages(run, call.id, call.name, {"batchSize": size}):
            ask(records.AwaitedMessage(), "Waiting for a message", {"batchSize": size})
        case base.TakeMessages(size):
            task = new(PULL_WORKFLOW_MESSAGES, {"batchSize": size}, Executor.PERSON)
            task.started = run.now
            finish(run, task, TaskStatus.COMPLETED, posted_messages.take(run, size))
        case base.ChildRun(prompt, retries, delay):
            policy = run.environment.task_def(call.name) or TaskDef()
            policy = replace(policy, retry_count=retries, retry_delay_seconds=delay)
            given = {"prompt": prompt or run.prompt}
            task = start_child(run, TOOLS_STEP, call.id, call.name, given, policy)
            task.input = task.input | {CHILD_ARGUMENTS: call.arguments}


def _ended(run: AgentRun, task: TaskRecord) -> Result:
    return unknown_outcomes.settle(run, task) if task.in_doubt else take_result(run, task)


TOOL_CALLS = Step(TOOLS_STEP, _start_calls, _ended, runs_when_stopping=True)
