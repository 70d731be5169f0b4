"""Why a run gave no answer."""

from typing import Any

from tenuto.model.codec import Json
from tenuto.model.errors import TenutoError


class RunError(TenutoError):
    """A run has no answer to give. `output` is what it left, such as a text that was cut short."""

    def __init__(self, run_id: str, reason: str, output: Json | None = None) -> None:
        super().__init__(f"Run {run_id} {self._what}: {reason}".removesuffix(": "))
        self.run_id = run_id
        self.reason = reason
        self.output = output or {}

    _what = "has no answer"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.run_id, self.reason, self.output)


class RunFailedError(RunError):
    """It failed or timed out, or its answer is cut short or of the wrong type."""

    _what = "failed"


class RunRejectedError(RunError):
    """A person said no, or nobody answered in time."""

    _what = "was rejected"


class RunCancelledError(RunError):
    """It was cancelled or stopped."""

    _what = "was cancelled"


class OutOfTurnsError(RunError):
    """The model used all its turns without answering."""

    _what = "ran out of turns"


class UnservedTaskError(RunError):
    """It waits for a function that this process lacks. It goes on once that is served."""

    _what = "cannot go on"


def check_answered(run_id: str, status: str, reason: str, output: Json) -> None:
    """An agent's run also completes when it has no answer, so its status alone is not enough."""
    if status == "TERMINATED":
        raise RunCancelledError(run_id, reason, output)
    if status != "COMPLETED":
        raise RunFailedError(run_id, reason or status, output)
    match output.get("finishReason", "STOP"):
        case "STOP":
            return
        case "STOP_CONDITION":
            if output.get("result") is None:
                raise RunFailedError(run_id, "a stop condition held before any answer", output)
        case "rejected":
            raise RunRejectedError(run_id, output.get("rejectionReason") or "", output)
        case "MAX_TURNS":
            raise OutOfTurnsError(run_id, "raise the agent's `max_turns` to allow more", output)
        case "STOPPED":
            raise RunCancelledError(run_id, "it was told to stop", output)
        case other:
            raise RunFailedError(run_id, f"the provider cut the answer short ({other})", output)
