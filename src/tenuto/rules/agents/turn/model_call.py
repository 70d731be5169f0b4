"""One model call, and what to make of its reply or its failure."""

import msgspec
from msgspec.structs import replace

from tenuto.model.chat import ChatReply, Message
from tenuto.model.fallbacks import OPENING_TOKENS
from tenuto.model.records import MODEL_STEP, BetweenTurns, TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.usage import tokens_in
from tenuto.rules.agents.core.checkpoints import add_usage
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Goto, Result, Step, conclude, propose
from tenuto.rules.agents.turn import compaction, fallback
from tenuto.rules.agents.turn.tool_calls import begin_round, read_calls
from tenuto.rules.tasks.lifecycle import schedule
from tenuto.rules.tasks.retries import jitter, next_attempt, retry_if_allowed

LONGEST_BACKOFF_SECONDS = 60
MOST_CONTINUATIONS = 4
MOST_EMPTY_CUT_OFFS = 2
MOST_DISCARDED_REPLIES = 5

GO_ON = "Your answer was cut off by the length limit. Continue from exactly where it stopped."
_WAS_EMPTY = "Your reply was empty. Give your answer, or call a tool."
_CUT_OFF_EMPTY = "Your reply was cut off by the length limit before it said anything. Be briefer."


def _begin(run: AgentRun) -> Result:
    if run.stopping:
        return Goto(BetweenTurns())  # no call, so no after_model
    ref = f"{run.agent.config.name}_llm__{run.state.turn}"
    task = run.new_task(MODEL_STEP, ref, LLM_CHAT_COMPLETE, LLM_CHAT_COMPLETE)
    task.model = run.agent.config.model
    if run.agent.follows_functions:
        tools = run.offered_tools()
        if tools != run.agent.model_input["tools"]:
            task.input = {"tools": msgspec.to_builtins(tools)}
    fallback.offer(run, task)
    compaction.fit(run, task)
    schedule(run, task)
    run.emit("thinking", content=ref)
    return None


def _ended(run: AgentRun, task: TaskRecord) -> Result:
    if (reply := take_reply(run, task)) is not None:
        return _read_reply(run, task, reply)
    if run.stopping:
        return None
    if fallback.leaves_its_model(run, task):
        return fall_back(run, task)
    if task.status is TaskStatus.FAILED:
        return back_off(run, task)
    if retry_if_allowed(run, task) or compaction.retry_shorter(run, task):
        return None
    return Fail(task.reason)


def fall_back(run: AgentRun, task: TaskRecord) -> Fail | None:
    """Ask the next model at once. After the last, wait and begin again, if waiting can help."""
    if model := fallback.following(run, task):
        schedule(run, fallback.attempt_on(run, task, model))
        return None
    models, tries = run.agent.models, fallback.last_tries(run, task)
    reasons = "; ".join(f"{model}: {each.reason}" for model, each in tries.items())
    if len(tries) == len(models) and all(t.status is not TaskStatus.FAILED for t in tries.values()):
        return Fail(f"No model could answer. {reasons}")
    seconds = min(1 << (task.retry_count // len(models)), LONGEST_BACKOFF_SECONDS)
    if failure := _given_up(run, task, seconds, reasons):
        return failure
    schedule(run, fallback.attempt_on(run, task, models[0], seconds * 1000 + jitter(task, 250)))
    return None


def back_off(run: AgentRun, task: TaskRecord) -> Fail | None:
    """Ride out a provider's outage. The waits are rows, so they outlast a restart."""
    seconds = max(min(1 << task.retry_count, LONGEST_BACKOFF_SECONDS), task.callback_seconds)
    if failure := _given_up(run, task, seconds, task.reason):
        return failure
    schedule(run, next_attempt(run, task, seconds * 1000 + jitter(task, 250)))
    return None


def _given_up(run: AgentRun, task: TaskRecord, seconds: int, reason: str) -> Fail | None:
    """The run's failure, if a wait of `seconds` for another try is more than it allows."""
    attempts = list(fallback.attempts_at(run, task))
    outage_ms = run.now + seconds * 1000 - attempts[-1].ended
    limit = run.agent.extras.max_outage_seconds
    # A model that writes what cannot be used is not down, and each further try is paid for.
    if (discarded := sum(map(_was_paid_for, attempts))) >= MOST_DISCARDED_REPLIES:
        return Fail(f"{discarded} replies were paid for, and none could be used: {reason}")
    if outage_ms > limit * 1000:
        return Fail(f"The model did not recover within {limit} s (maxOutageSeconds): {reason}")
    return None


def _was_paid_for(attempt: TaskRecord) -> bool:
    tokens = tokens_in(attempt.output)
    if tokens is None or attempt.status is not TaskStatus.FAILED:
        return False
    return not tokens.estimated or tokens.completion_tokens > OPENING_TOKENS


def _read_reply(run: AgentRun, task: TaskRecord, reply: ChatReply) -> Result:
    message = reply.message
    if message.tool_calls:
        calls = read_calls(run.agent, run.state.turn, reply)
        if any(call.problem for call in calls):
            task.faulty_calls = message.tool_calls
        task.reply = run.say(replace(message, tool_calls=[call.for_history for call in calls]))
        run.carryover.answer_parts, run.carryover.empty_replies = [], 0
        return begin_round(run, calls)
    if not message.message.strip():
        return _said_nothing(run, reply.finish_reason)
    task.reply = run.say(message)
    run.carryover.empty_replies = 0
    return _answered(run, task.reply, reply.finish_reason)


def _said_nothing(run: AgentRun, finish_reason: str) -> Result:
    """An empty message stays out of the history: strict providers refuse one."""
    carryover, parts = run.carryover, run.carryover.answer_parts
    if finish_reason not in ("LENGTH", "CONTENT_FILTER"):
        run.say(Message("user", GO_ON if parts else _WAS_EMPTY))
    elif finish_reason == "LENGTH" and carryover.empty_replies < MOST_EMPTY_CUT_OFFS:
        carryover.empty_replies += 1  # each of these costs a whole `maxTokens`
        run.say(Message("user", _CUT_OFF_EMPTY))
    elif not run.control.notes:
        carryover.answer_parts = []
        return propose(finish_reason, run.text_of(parts)) if parts else conclude(finish_reason)
    return None


def _answered(run: AgentRun, index: int, finish_reason: str) -> Result:
    parts, run.carryover.answer_parts = [*run.carryover.answer_parts, index], []
    may_go_on = run.state.turn < run.agent.max_turns and not run.stopping
    if may_go_on and finish_reason == "LENGTH" and len(parts) <= MOST_CONTINUATIONS:
        run.carryover.answer_parts = parts
        run.say(Message("user", GO_ON))
        return None
    if may_go_on and run.control.notes:  # a signal that came meanwhile gets a turn of its own
        return None
    return propose(finish_reason, run.text_of(parts))


def take_reply(run: AgentRun, task: TaskRecord) -> ChatReply | None:
    """Count an ended model task's usage, and take the reply, if it has one, out of its output."""
    reply = None
    if task.status is TaskStatus.COMPLETED:
        reply = msgspec.convert(task.output["reply"], ChatReply)
        task.output = reply.usage_output()
    count_usage(run, task)
    return reply


def count_usage(run: AgentRun, task: TaskRecord) -> None:
    if (tokens := tokens_in(task.output)) is None:
        return
    if task.is_stand_in:
        before = run.state.copied_tokens
        more = {"prompt": tokens.prompt_tokens, "completion": tokens.completion_tokens}
        run.state.copied_tokens = {kind: before.get(kind, 0) + more[kind] for kind in more}
        return
    add_usage(run.state, tokens)
    if not tokens.estimated:
        run.changes.prompt_tokens += tokens.prompt_tokens
        run.changes.completion_tokens += tokens.completion_tokens


MODEL_CALL = Step(MODEL_STEP, _begin, _ended, runs_when_stopping=True)
