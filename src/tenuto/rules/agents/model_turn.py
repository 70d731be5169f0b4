"""One model call, and what to make of its reply or its failure."""

from collections.abc import Iterator

import msgspec

from tenuto.model.chat import ChatReply, Message
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.usage import tokens_in
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty, replan
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.calls import read_calls
from tenuto.rules.agents.conversation import condensing
from tenuto.rules.agents.ending.outcome import conclude, propose
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import end, new_task, schedule
from tenuto.rules.tasks.retries import jitter, next_attempt, retry_delay_ms

LONGEST_BACKOFF_SECONDS = 60
MOST_CONTINUATIONS = 4
MOST_EMPTY_CUT_OFFS = 2
MOST_DISCARDED_REPLIES = 5
_OPENING_TOKENS = 3

GO_ON = "Your answer was cut off by the length limit. Continue from exactly where it stopped."
_WAS_EMPTY = "Your reply was empty. Give your answer, or call a tool."
_CUT_OFF_EMPTY = "Your reply was cut off by the length limit before it said anything. Be briefer."


def begin(run: AgentRun) -> None:
    if run.progress.stopping:  # the stop came during an earlier duty
        replan(run)
        return
    ref = f"{run.agent.config.name}_llm__{run.progress.turn}"
    task = new_task(run, ref, LLM_CHAT_COMPLETE, LLM_CHAT_COMPLETE)
    task.iteration = run.progress.turn
    condensing.fit(run, task)
    schedule(run, task)
    run.emit("thinking", content=ref)


def ended(run: AgentRun, task: TaskRecord) -> None:
    if (reply := take_reply(run, task)) is not None:
        _read_reply(run, task, reply)
    elif run.progress.stopping:
        return
    elif task.status is TaskStatus.FAILED:
        back_off(run, task)
    elif (delay_ms := retry_delay_ms(run, task)) is not None:  # it timed out
        schedule(run, next_attempt(run, task, delay_ms))
    elif not condensing.retry_shorter(run, task):
        end(run, WorkflowStatus.FAILED, task.reason)


def back_off(run: AgentRun, task: TaskRecord) -> None:
    """Ride out a provider's outage. The waits are rows, so they outlast a restart."""
    seconds = max(min(1 << task.retry_count, LONGEST_BACKOFF_SECONDS), task.callback_seconds)
    attempts = list(_attempts(run, task))
    outage_ms = run.now + seconds * 1000 - attempts[-1].ended
    limit = run.agent.extras.max_outage_seconds
    # A model that writes what cannot be used is not down, and each further try is paid for.
    discarded = sum(map(_was_paid_for, attempts))
    if discarded >= MOST_DISCARDED_REPLIES:
        reason = f"{discarded} replies were paid for, and none could be used: {task.reason}"
        end(run, WorkflowStatus.FAILED, reason)
    elif outage_ms > limit * 1000:
        reason = f"The model did not recover within {limit} s (maxOutageSeconds): {task.reason}"
        end(run, WorkflowStatus.FAILED, reason)
    else:
        schedule(run, next_attempt(run, task, seconds * 1000 + jitter(task, 250)))


def _was_paid_for(attempt: TaskRecord) -> bool:
    tokens = tokens_in(attempt.output)
    if tokens is None or attempt.status is not TaskStatus.FAILED:
        return False
    # A stream's opening event counts a few tokens, even if an outage is all that follows.
    return not tokens.estimated or tokens.completion_tokens > _OPENING_TOKENS


def _attempts(run: AgentRun, task: TaskRecord) -> Iterator[TaskRecord]:
    """The latest first. An operator's retry gives the provider its whole allowance again."""
    yield task
    while task.retry_of and task.scheduled > run.execution.reopened:
        task = run.tasks[task.retry_of]
        yield task


def _read_reply(run: AgentRun, task: TaskRecord, reply: ChatReply) -> None:
    progress, message = run.progress, reply.message
    if message.tool_calls:
        calls = read_calls(run.agent, progress.turn, reply)
        history = [call.for_history for call in calls]
        if any(call.problem for call in calls):
            task.faulty_calls = message.tool_calls
        task.reply = run.say(msgspec.structs.replace(message, tool_calls=history))
        progress.cut_off, progress.empty_replies = [], 0
        tools.begin_round(run, calls)
    elif message.message.strip():
        task.reply = run.say(message)
        progress.empty_replies = 0
        _answered(run, task.reply, reply.finish_reason)
    else:
        _said_nothing(run, reply.finish_reason)


def _said_nothing(run: AgentRun, finish_reason: str) -> None:
    """An empty message stays out of the history: strict providers refuse one."""
    progress = run.progress
    if finish_reason not in ("LENGTH", "CONTENT_FILTER"):
        run.say(Message("user", GO_ON if progress.cut_off else _WAS_EMPTY))
    elif finish_reason == "LENGTH" and progress.empty_replies < MOST_EMPTY_CUT_OFFS:
        progress.empty_replies += 1  # each of these costs a whole `maxTokens`
        run.say(Message("user", _CUT_OFF_EMPTY))
    elif progress.cut_off and not progress.notes:
        parts, progress.cut_off = progress.cut_off, []
        propose(run, finish_reason, joined(run, parts))  # part of an answer is checked too
    elif not progress.notes:
        conclude(run, finish_reason)


def _answered(run: AgentRun, position: int, finish_reason: str) -> None:
    progress = run.progress
    parts, progress.cut_off = [*progress.cut_off, position], []
    may_go_on = progress.turn < run.agent.max_turns and not progress.stopping
    if may_go_on and finish_reason == "LENGTH" and len(parts) <= MOST_CONTINUATIONS:
        progress.cut_off = parts
        run.say(Message("user", GO_ON))
    elif not (may_go_on and progress.notes):  # a signal that came meanwhile gets a turn of its own
        propose(run, finish_reason, joined(run, parts))


def joined(run: AgentRun, positions: list[int]) -> str:
    return "".join(run.messages[position].message for position in positions)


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
    if tokens.estimated:
        before = run.progress.estimated_tokens
        more = {"prompt": tokens.prompt_tokens, "completion": tokens.completion_tokens}
        run.progress.estimated_tokens = {kind: before.get(kind, 0) + more[kind] for kind in more}
    else:
        for totals in (run.progress, run.changes):
            totals.prompt_tokens += tokens.prompt_tokens
            totals.completion_tokens += tokens.completion_tokens
    run.changes.execution = True


DUTY = Duty("model", begin)
