"""Sorts what the library and the SDKs raise: retry, context too long, or fatal."""

import math
from collections.abc import Iterable

from pydantic_ai import exceptions
from pydantic_core import to_json

from tenuto.clients.http import excerpt
from tenuto.clients.models.errors import ModelError, OutOfCreditError
from tenuto.clients.models.openai import LONGEST_WAIT
from tenuto.clients.models.openai_reply import error_text
from tenuto.clients.models.refusals import judged, status_in, too_long

_FINAL = (
    exceptions.ModelRequestRejectedError,
    exceptions.ContentFilterError,
    exceptions.UserError,
    NotImplementedError,
)


def sorted_failure(error: Exception, secrets: Iterable[str]) -> ModelError:
    cause: BaseException | None = error
    while cause:  # SDKs wrap what our transport raises
        if isinstance(cause, ModelError):
            return type(cause)(cause.message, cause.retry, tokens=cause.tokens)
        cause = cause.__cause__
    body = getattr(error, "body", None)
    if isinstance(error, exceptions.ModelHTTPError):
        said = excerpt(_reason(body), secrets) or "no reason given"
        problem = f"The model provider answered {error.status_code}: {said}"
        status = error.status_code if error.status_code >= 400 else status_in(body)
    else:
        problem = f"The call to the model provider failed: {excerpt(str(error), secrets)}"
        status = 400 if isinstance(error, _FINAL) else status_in(body)
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        return too_long(problem)
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return OutOfCreditError(problem)
    if not isinstance(
        error, exceptions.ModelAPIError
    ):  # its text may quote the model, or our own request
        return judged(problem, str(body or ""), status)
    wait = math.ceil(min(error.retry_after or 0, LONGEST_WAIT))
    return judged(problem, str(body or error), status, wait)


def _reason(body: object) -> str:
    match body:
        case None | str():
            return error_text((body or "").encode(errors="replace"))
        case {"Error": {"Message": str(message)}}:  # Bedrock's
            return message
    return error_text(to_json(body, fallback=str))
