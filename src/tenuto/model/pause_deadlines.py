"""How long a pause waits for a person, and what stands in for their answer."""

from typing import Annotated, Any

from msgspec import Meta

from tenuto.model.wire import Wire

BY_DEADLINE = "deadline"  # the name under which a default is recorded
_TEN_YEARS = 10 * 365 * 86_400


class PauseDeadline(Wire):
    seconds: Annotated[int, Meta(ge=1, le=_TEN_YEARS)]
    default: Any = None  # whether a gated call is approved, or the response to a question
