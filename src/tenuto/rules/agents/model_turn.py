"""One model call, and what to make of its reply or its failure."""

import msgspec

from tenuto.model.chat import ChatReply, Message
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty, replan
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.calls import read_calls
from tenuto.rules.agents.conversation import condensing
from tenuto.rules.agents.ending.outcome import conclude, propose
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import end, new_task, schedule
from tenuto.rules.tasks.retries import jitter, next_attempt

LONGEST_BACKOFF_SECONDS = 60
MOST_CONTINUATIONS = 4
MOST_EMPTY_CUT_OFFS = 2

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
    if task.status is TaskStatus.COMPLETED:
        _read_reply(run, task, msgspec.convert(task.output["reply"], ChatReply))
    elif run.progress.stopping:
        return
    elif task.status is TaskStatus.FAILED:
        back_off(run, task)
    elif not condensing.retry_shorter(run, task):
        end(run, WorkflowStatus.FAILED, task.reason)


def back_off(run: AgentRun, task: TaskRecord) -> None:
    """Ride out a provider's outage. The waits are rows, so they outlast a restart."""
    seconds = max(min(1 << task.retry_count, LONGEST_BACKOFF_SECONDS), task.callback_seconds)
    outage_ms = run.now + seconds * 1000 - _first_attempt(run, task).ended
    limit = run.agent.extras.max_outage_seconds
    if outage_ms > limit * 1000:
        reason = f"The model did not recover within {limit} s (maxOutageSeconds): {task.reason}"
        end(run, WorkflowStatus.FAILED, reason)
    else:
        schedule(run, next_attempt(run, task, seconds * 1000 + jitter(task, 250)))


def _first_attempt(run: AgentRun, task: TaskRecord) -> TaskRecord:
    """An operator's retry gives the provider its whole allowance again."""
    while task.retry_of and task.scheduled > run.execution.reopened:
        task = run.tasks[task.retry_of]
    return task


def _read_reply(run: AgentRun, task: TaskRecord, reply: ChatReply) -> None:
    count_usage(run, task, reply)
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


def count_usage(run: AgentRun, task: TaskRecord, reply: ChatReply) -> None:
    task.output = {
        "finishReason": reply.finish_reason,
        "promptTokens": reply.prompt_tokens,
        "completionTokens": reply.completion_tokens,
        "tokenUsed": reply.prompt_tokens + reply.completion_tokens,
    }
    for totals in (run.progress, run.changes):
        totals.prompt_tokens += reply.prompt_tokens
        totals.completion_tokens += reply.completion_tokens


DUTY = Duty("model", begin)
