"""`stopWhen` and `termination`, which end the loop before the model does."""

from functools import partial
from typing import NamedTuple

from tenuto.model.agent_controls import Termination
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.config.workers import termination_worker
from tenuto.rules.agents.core.children import transcript
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Goto, Result, Step, conclude, propose
from tenuto.rules.agents.tool_types.agent_tool import reply_of
from tenuto.rules.agents.turn.helper_tasks import ask_worker, when_answered
from tenuto.rules.tasks.lifecycle import finish

STOP_CONDITION = "STOP_CONDITION"


class Finding(NamedTuple):
    holds: bool | None  # None when it depends on the user's own code
    reason: str = ""


class SoFar(NamedTuple):
    replies: list[str]  # the latest is last. The prompt is not one, as it may name the stop word
    turn: int
    tokens: dict[str, int]


def _ask_stop_when(run: AgentRun) -> None:
    stop_when = run.agent.config.stop_when
    assert stop_when is not None
    _ask(run, STOP_WHEN, stop_when.task_name).history = len(run.messages)


def _check_termination(run: AgentRun) -> Result:
    finding = _finding(run)
    if finding.holds is None:
        _ask(run, TERMINATION, termination_worker(run.agent))
    elif finding.holds and (result := _stop(run)):
        _record(run, finding)
        return result
    return None


def _note_termination(run: AgentRun) -> None:
    """The answer ends the run anyway, but scripts look for the task of a condition that held."""
    if termination_worker(run.agent) not in run.latest and (finding := _finding(run)).holds:
        _record(run, finding)


def _finding(run: AgentRun) -> Finding:
    condition = run.agent.config.termination
    assert condition is not None
    spoken = run.member_turns() if _transcript(run) else []
    replies = [reply_of(turn) for turn in spoken] or [run.reply_text()]
    return _evaluate(condition, SoFar(replies, run.state.turn, run.tokens_spent()))


def _transcript(run: AgentRun) -> str:
    return transcript(run) if run.agent.answers_with_transcript else ""


def _ask(run: AgentRun, step: Step, worker: str) -> TaskRecord:
    turn = run.state.turn
    given = {"result": _transcript(run) or run.reply_text(), "iteration": turn}
    return ask_worker(run, step.name, worker, f"{worker}__{turn}", given)


def _answered(run: AgentRun, task: TaskRecord) -> Result:
    return _stop(run) if task.output.get("should_continue") is False else None


def _stop(run: AgentRun) -> Goto | None:
    """None when a signal is waiting: it was accepted, so it gets its turn first."""
    if run.control.notes:
        return None
    if answer := _transcript(run):
        return propose(STOP_CONDITION, answer)
    config = run.agent.config
    said = run.text_of(run.carryover.answer_parts) or run.reply_text()
    unchecked = config.guardrails or config.output_type  # these check only answers
    return conclude(STOP_CONDITION, None if unchecked else said or None)


def _record(run: AgentRun, finding: Finding) -> None:
    name = termination_worker(run.agent)
    task = run.new_task(TERMINATION_AT_ANSWER.name, name, "NOOP", name, Executor.RULES)
    finish(run, task, TaskStatus.COMPLETED, {"should_continue": False, "reason": finding.reason})


def _evaluate(condition: Termination, so_far: SoFar) -> Finding:
    match condition.type:
        case "text_mention":
            fold = str if condition.case_sensitive else str.lower
            found = any(fold(condition.text) in fold(reply) for reply in so_far.replies)
            return Finding(found, f"Text '{condition.text}' found in output")
        case "stop_message":
            message, latest = condition.stop_message, so_far.replies[-1]
            return Finding(latest.strip() == message, f"Stop message '{message}' received")
        case "max_message":
            count, limit = so_far.turn, condition.max_messages
            return Finding(count >= limit, f"Message count ({count}) >= limit ({limit})")
        case "token_usage":
            return _over_budget(condition, so_far.tokens)
        case "and":
            return _all([_evaluate(part, so_far) for part in condition.conditions])
        case "or":
            return _any([_evaluate(part, so_far) for part in condition.conditions])
        case "unknown":
            return Finding(None)


def _over_budget(condition: Termination, tokens: dict[str, int]) -> Finding:
    prompt, completion = tokens["prompt"], tokens["completion"]
    used = {"Total": prompt + completion, "Prompt": prompt, "Completion": completion}
    for kind, limit in condition.token_limits.items():
        if used[kind] >= limit:
            return Finding(True, f"{kind} tokens ({used[kind]}) >= limit ({limit})")
    return Finding(False)


def _all(findings: list[Finding]) -> Finding:
    if all(finding.holds for finding in findings):
        return Finding(True, " AND ".join(finding.reason for finding in findings))
    return Finding(False if any(finding.holds is False for finding in findings) else None)


def _any(findings: list[Finding]) -> Finding:
    otherwise = Finding(None if any(finding.holds is None for finding in findings) else False)
    return next((finding for finding in findings if finding.holds), otherwise)


_ended = partial(when_answered, then=_answered)
STOP_WHEN = Step("stop_when", _ask_stop_when, _ended, lambda agent: agent.config.stop_when)
TERMINATION = Step("termination", _check_termination, _ended, lambda a: a.config.termination)
TERMINATION_AT_ANSWER = Step(
    "termination_at_answer", _note_termination, None, TERMINATION.wanted, True
)
