"""A tool call that may or may not have had its effect, and must not be repeated on a guess."""

from tenuto.model.codec import Json, as_text
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.payloads import tool_arguments
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.children import UNKNOWN_CALL
from tenuto.rules.tasks.lifecycle import end, schedule
from tenuto.rules.tasks.public import public_task
from tenuto.rules.tasks.retries import next_attempt
from tenuto.rules.tasks.run import Run

KIND = "unknown_outcome"

_SCHEMA = {
    "type": "object",
    "properties": {
        "happened": {"type": "boolean", "description": "Whether the call had its effect"},
        "result": {"description": "If it did, what the model is told that it returned"},
        "retry": {"type": "boolean", "description": "If it did not, false gives the call up"},
    },
    "required": ["happened"],
    "additionalProperties": False,
}


def settle(run: AgentRun, call: TaskRecord) -> None:
    """A run that is retried asks even under `fail`, since the doubt is still there."""
    if run.progress.stopping:
        _tell_error(run, call, f"It is not known whether the call happened. {call.reason}")
    elif run.agent.on_unknown_outcome(call.name) == "ask" or run.execution.reopened >= call.ended:
        _ask(run, call)
    else:
        _fail(run, call)


def was_in_doubt(run: Run, call: TaskRecord) -> bool:
    """Even if a person has settled it since."""
    return call.in_doubt or _question_ref(call) in run.latest


def _question_ref(call: TaskRecord) -> str:
    return f"outcome_of_{call.ref}_{call.seq}"


def _ask(run: AgentRun, call: TaskRecord) -> None:
    shown = _shown(run, call)
    cause = call.reason or "The run ended during the call"
    question = f"Did {call.name}({as_text(shown['args'])}) happen? {cause}"
    pauses.ask(run, KIND, _question_ref(call), KIND, question, _SCHEMA, shown)


def _shown(run: AgentRun, call: TaskRecord) -> Json:
    arguments, key = tool_arguments(call), public_task(run, call, {}).identity
    return {"callId": call.ref, "name": call.name, "args": arguments, "idempotencyKey": key}


def _answered(run: AgentRun, question: TaskRecord) -> None:
    call = run.latest[question.input["callId"]]
    answer = question.output if question.status is TaskStatus.COMPLETED else {}
    if answer.get("happened") is True:
        call.status = TaskStatus.COMPLETED
        result = answer.get("result", "The call succeeded, but its result was lost.")
        tools.overrule(run, call, {"result": result})
        tools.ended(run, call)
    elif run.progress.stopping:
        settle(run, call)
    elif answer.get("happened") is not False:
        _fail(run, call)
    elif answer.get("retry", True):
        run.touch(call)
        schedule(run, next_attempt(run, call, 0))
    else:
        _tell_error(run, call, "The call did not happen, and a person chose not to make it again.")
    pauses.announce(run)


def _tell_error(run: AgentRun, call: TaskRecord, reason: str) -> None:
    call.status, call.reason = TaskStatus.FAILED, reason
    run.touch(call)
    tools.ended(run, call)


def _fail(run: AgentRun, call: TaskRecord) -> None:
    call.overtaken = True  # so a retry of the run brings it back here
    run.touch(call)
    reason = f"The outcome of {call.name} ({call.ref}) is unknown. {call.reason}"
    end(run, WorkflowStatus.FAILED, reason.strip(), {UNKNOWN_CALL: _shown(run, call)})


DUTY = Duty(KIND, lambda _: None, _answered)  # on no agenda: it only hears answers
