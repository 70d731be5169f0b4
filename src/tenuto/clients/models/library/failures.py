"""Sorts what the library and the SDKs raise: retry, context too long, or fatal."""

import math
from collections.abc import Iterable

from pydantic_ai.exceptions import (
    ContentFilterError,
    ModelAPIError,
    ModelContextWindowExceededError,
    ModelHTTPError,
    ModelRequestRejectedError,
    UserError,
)
from pydantic_core import to_json

from tenuto.clients.http import excerpt
from tenuto.clients.models.errors import ContextTooLongError, ModelError
from tenuto.clients.models.openai import LONGEST_WAIT, PASSING_REFUSALS
from tenuto.clients.models.openai_reply import error_text

_FINAL = (ModelRequestRejectedError, ContentFilterError, UserError, NotImplementedError)


def sorted_failure(error: Exception, secrets: Iterable[str]) -> ModelError:
    cause: BaseException | None = error
    while cause:  # SDKs wrap what our transport raises
        if isinstance(cause, ModelError):
            return ModelError(cause.message, cause.retry, tokens=cause.tokens)
        cause = cause.__cause__
    if isinstance(error, ModelHTTPError):
        said = excerpt(_reason(error.body), secrets) or "no reason given"
        problem = f"The model provider answered {error.status_code}: {said}"
        retry = error.status_code in PASSING_REFUSALS or not 400 <= error.status_code < 500
    else:
        problem = f"The call to the model provider failed: {excerpt(str(error), secrets)}"
        retry = not isinstance(error, _FINAL)
    if isinstance(error, ModelContextWindowExceededError):
        return ContextTooLongError(
            f"The conversation is too long for the model's context. {problem}"
        )
    wait = error.retry_after if isinstance(error, ModelAPIError) else None
    return ModelError(problem, retry, math.ceil(min(wait or 0, LONGEST_WAIT)))


def _reason(body: object) -> str:
    match body:
        case None | str():
            return error_text((body or "").encode(errors="replace"))
        case {"Error": {"Message": str(message)}}:  # Bedrock's
            return message
    return error_text(to_json(body, fallback=str))
