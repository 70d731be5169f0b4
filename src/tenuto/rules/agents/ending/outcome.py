"""How a run that completes says what became of it."""

import re
from contextlib import suppress
from typing import Any

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError
from tenuto.model.records import Draft
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty, Phase, replan
from tenuto.rules.agents.run import TOKENS_SPENT, AgentRun
from tenuto.rules.tasks.lifecycle import end

MAX_TURNS = "MAX_TURNS"
STOPPED = "STOPPED"
REJECTED = "rejected"  # in the lower case that the SDK looks for

_FENCE = re.compile(r"\A```(?:json)?|```\Z")


def propose(run: AgentRun, finish_reason: str, answer: str, details: Json | None = None) -> None:
    """Complete with this answer, unless one of the agent's checks turns it down."""
    run.progress.draft = Draft(finish_reason, answer, details=details or {})
    replan(run, Phase.ANSWERING, Phase.CLOSING)


def withdraw(run: AgentRun) -> None:
    """Drop the proposed answer, and take another turn."""
    run.progress.draft = None
    replan(run)


def conclude(
    run: AgentRun, finish_reason: str, answer: str | None = None, rejection: str = ""
) -> None:
    run.progress.draft = Draft(finish_reason, answer, rejection)
    replan(run, Phase.CLOSING)


def _complete(run: AgentRun) -> None:
    draft, run.progress.draft = run.progress.draft, None
    assert draft is not None
    finish_reason, answer, rejection = draft.finish_reason, draft.answer, draft.rejection
    output = _result(answer, typed=run.agent.config.output_type is not None)
    if (key := run.agent.extras.output_key) and answer is not None:
        run.execution.variables = run.execution.variables | {key: output["result"]}
    output |= draft.details
    output |= {"finishReason": finish_reason, "context": run.execution.variables}
    if run.agent.tools or rejection:
        output["rejectionReason"] = rejection or None
    if run.progress.notes:  # accepted, and then overtaken by whatever ended the run
        output["unseenSignals"] = run.progress.notes
    if run.progress.seen_signals and run.execution.root_id != run.id:
        output["seenSignals"] = run.progress.seen_signals
    if run.execution.root_id != run.id:
        output[TOKENS_SPENT] = run.tokens_spent()
    end(run, WorkflowStatus.COMPLETED, rejection, output)


def answer_as_json(answer: str | None) -> Any:
    return parse(_unfenced(answer))


def _unfenced(answer: str | None) -> str:
    return _FENCE.sub("", (answer or "").strip()).lstrip()


def _result(answer: str | None, typed: bool) -> Json:
    """An answer that is a JSON object is handed on as one, so that workflows can reach into it."""
    if typed or _unfenced(answer).startswith("{"):
        with suppress(InvalidError):
            return {"result": answer_as_json(answer), "text": answer}
    return {"result": answer}


DUTY = Duty("complete", _complete)
