"""Judges a provider's error by what it says, whether it came as a status or inside a reply."""

import re
from typing import Any

from tenuto.clients.models.errors import (
    ContextTooLongError,
    ModelError,
    OutOfCreditError,
    RateLimitedError,
)
from tenuto.model.usage import Tokens

_PASSING_STATUSES = frozenset({408, 409})
# These come with 429, as a rate limit does, but waiting does not help.
_OUT_OF_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit_reached|credit_balance_exhausted|usage_limit_reached"
    r"|_(spend|usage)_limit_exceeded|exceeded_current_quota_error|budget_exceeded"
)
# One request is larger than a whole minute's allowance of tokens.
_OVER_THE_RATE = re.compile(r"request too large for", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _]?(length|size|window)|(prompt|input) (is )?too long|maximum prompt length"
    r"|reduce the length of the messages|input token count.{0,40} exceeds|maximum model length",
    re.IGNORECASE,
)
# Groq answers 400 when it is the model that wrote something malformed.
_BAD_GENERATION = re.compile(r"\b(tool_use|json_validate|output_parse)_failed\b")
_LASTING_KINDS = frozenset({
    "invalid_request_error", "invalid_api_key", "invalid_prompt", "authentication_error",
    "permission_error", "not_found_error", "model_not_found", "billing_error", "content_filter",
    "content_policy_violation",
})  # fmt: skip
_PASSING_KINDS = frozenset({"rate_limit_exceeded", "rate_limit_error", "too_many_requests"})


def judged(problem: str, said: str, status: int | None, retry_after: int = 0) -> ModelError:
    """`said` is the whole error, with its codes. With no status, it is taken for an outage."""
    if _OUT_OF_CREDIT.search(said):
        return OutOfCreditError(problem)
    if _BAD_GENERATION.search(said):
        return ModelError(problem, True, retry_after, Tokens(0, len(said) // 4, estimated=True))
    if _OVER_THE_RATE.search(said) or (status != 429 and _TOO_LONG.search(said)):
        return too_long(problem)
    if status == 429:
        return RateLimitedError(problem, True, retry_after)
    if status is None or status >= 500 or status in _PASSING_STATUSES:
        return ModelError(problem, True, retry_after)
    return ModelError(problem)


def too_long(problem: str) -> ContextTooLongError:
    return ContextTooLongError(f"The conversation is too long for the model's context. {problem}")


def status_in(error: Any) -> int | None:
    """The status that an error inside a 200 reply stands for."""
    if not isinstance(error, dict):
        return None
    marks = [str(error.get(field)) for field in ("code", "status_code", "status", "type")]
    for mark in marks:
        if re.fullmatch(r"[45]\d\d", mark):
            return int(mark)
    if not _PASSING_KINDS.isdisjoint(marks):
        return 429
    return status_in(error.get("error")) if _LASTING_KINDS.isdisjoint(marks) else 400
