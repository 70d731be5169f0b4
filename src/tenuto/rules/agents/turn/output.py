"""How an accepted draft becomes the run's output."""

import re
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError
from tenuto.model.records import Done, Finish, Handoff
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.core.run import TOKENS_SPENT, AgentRun
from tenuto.rules.agents.core.step import Goto, Step
from tenuto.rules.agents.tool_types.transfer import TRANSFER_TO
from tenuto.rules.tasks.lifecycle import end

_FENCE = re.compile(r"\A```(?:json)?|```\Z")


def _accept(run: AgentRun) -> Goto:
    if isinstance(phase := run.state.phase, Handoff):
        return Goto(Finish(replace(phase.draft, details={TRANSFER_TO: phase.target})))
    return Goto(Finish(run.draft))


def _complete(run: AgentRun) -> Goto:
    draft, is_child = run.draft, run.execution.root_id != run.id
    output = _result(draft.answer, typed=run.agent.config.output_type is not None)
    if (key := run.agent.extras.output_key) and draft.answer is not None:
        run.execution.variables = run.execution.variables | {key: output["result"]}
    output |= draft.details
    output |= {"finishReason": draft.finish_reason, "context": run.execution.variables}
    if run.agent.tools or draft.rejection:
        output["rejectionReason"] = draft.rejection or None
    if run.control.notes:  # accepted, but the run ended before the model saw them
        output["unseenSignals"] = run.control.notes
    if is_child and run.carryover.seen_signals:
        output["seenSignals"] = run.carryover.seen_signals
    if is_child:
        output[TOKENS_SPENT] = run.tokens_spent()
    end(run, WorkflowStatus.COMPLETED, draft.rejection, output)
    return Goto(Done())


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


ACCEPT = Step("accept", _accept, runs_when_stopping=True)
COMPLETE = Step("complete", _complete, runs_when_stopping=True)
