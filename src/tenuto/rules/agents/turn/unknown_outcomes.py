"""A tool call that may or may not have had its effect, and must not be repeated on a guess."""

from tenuto.model.codec import Json, as_text
from tenuto.model.records import TaskRecord, UnknownOutcome
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Result, Step
from tenuto.rules.agents.tool_types import tool_arguments
from tenuto.rules.agents.turn.tool_results import replace_result, take_result
from tenuto.rules.tasks.children import UNKNOWN_CALL
from tenuto.rules.tasks.lifecycle import schedule
from tenuto.rules.tasks.public import public_task
from tenuto.rules.tasks.retries import next_attempt
from tenuto.rules.tasks.run import Run


def settle(run: AgentRun, call: TaskRecord) -> Result:
    """A run that is retried asks even under `fail`, since the doubt is still there."""
    if run.stopping:
        return _tell_error(run, call, f"It is not known whether the call happened. {call.reason}")
    if run.agent.on_unknown_outcome(call.name) != "ask" and run.execution.reopened < call.ended:
        return _fail(run, call)
    details, cause = _details(run, call), call.reason or "The run ended during the call"
    question = f"Did {call.name}({as_text(details['args'])}) happen? {cause}"
    name, ref = f"{run.agent.config.name}_unknown_outcome_human", _question_ref(call)
    pauses.ask(run, UNKNOWN_OUTCOME.name, ref, name, UnknownOutcome(), question, details)
    return None


def was_in_doubt(run: Run, call: TaskRecord) -> bool:
    """Even if a person has settled it since."""
    return call.in_doubt or _question_ref(call) in run.latest


def _question_ref(call: TaskRecord) -> str:
    return f"outcome_of_{call.ref}_{call.seq}"


def _details(run: AgentRun, call: TaskRecord) -> Json:
    arguments, key = tool_arguments(call), public_task(run, call, {}).identity
    return {"callId": call.ref, "name": call.name, "args": arguments, "idempotencyKey": key}


def _answered(run: AgentRun, question: TaskRecord) -> Result:
    call = run.latest[question.input["callId"]]
    answer = question.output if question.status is TaskStatus.COMPLETED else {}
    if answer.get("happened") is True:
        call.status = TaskStatus.COMPLETED
        result = answer.get("result", "The call succeeded, but its result was lost.")
        replace_result(run, call, {"result": result})
        return take_result(run, call)
    if run.stopping:
        return settle(run, call)
    if answer.get("happened") is not False:
        return _fail(run, call)
    if not answer.get("retry", True):
        reason = "The call did not happen, and a person chose not to make it again."
        return _tell_error(run, call, reason)
    run.touch(call)
    schedule(run, next_attempt(run, call, 0))
    return None


def _tell_error(run: AgentRun, call: TaskRecord, reason: str) -> Result:
    call.status, call.reason = TaskStatus.FAILED, reason
    run.touch(call)
    return take_result(run, call)


def _fail(run: AgentRun, call: TaskRecord) -> Fail:
    call.interrupted = True  # so retrying the run asks a person whether the call happened
    run.touch(call)
    reason = f"The outcome of {call.name} ({call.ref}) is unknown. {call.reason}"
    return Fail(reason.strip(), output={UNKNOWN_CALL: _details(run, call)})


UNKNOWN_OUTCOME = Step("unknown_outcome", ended=_answered)
