"""How a run that completes says what became of it."""

import re
from contextlib import suppress

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import end

MAX_TURNS = "MAX_TURNS"
STOPPED = "STOPPED"
REJECTED = "rejected"  # in the lower case that the SDK looks for

_FENCE = re.compile(r"\A```(?:json)?|```\Z")


def complete(
    run: AgentRun, finish_reason: str, answer: str | None = None, rejection: str = ""
) -> None:
    output = _result(answer) | {"finishReason": finish_reason, "context": run.execution.variables}
    if run.agent.tools:
        output["rejectionReason"] = rejection or None
    end(run, WorkflowStatus.COMPLETED, rejection, output)


def _result(answer: str | None) -> Json:
    """An answer that is a JSON object is handed on as one, so that workflows can reach into it."""
    bare = _FENCE.sub("", (answer or "").strip()).lstrip()
    if bare.startswith("{"):
        with suppress(InvalidError):
            return {"result": parse(bare), "text": answer}
    return {"result": answer}
