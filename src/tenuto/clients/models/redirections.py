"""Follows a server that refuses a chat completion and names what it takes instead.

A gateway's name for a model says nothing of the model, so the server is the one to ask.
"""

from typing import Literal

from tenuto.clients.models.endpoint import Endpoint
from tenuto.clients.models.errors import ModelError
from tenuto.model.chat import ChatRequest

Form = Literal["chat", "max_completion_tokens", "responses"]

_MOST_REMEMBERED = 1024


class OtherFormError(ModelError):
    def __init__(self, message: str, form: Form) -> None:
        super().__init__(message)
        self.form = form


def form_asked_for(said: str, sent: Form) -> Form | None:
    """Each form is later than the one sent, so following them comes to an end."""
    if "v1/responses" in said:
        return "responses"
    names_both = "max_tokens" in said and "max_completion_tokens" in said
    return "max_completion_tokens" if sent == "chat" and names_both and "instead" in said else None


class Forms:
    """What each server asked for, so that it has to refuse only once."""

    def __init__(self) -> None:
        self._known: dict[object, Form] = {}

    def of(self, request: ChatRequest, endpoint: Endpoint) -> Form:
        return self._known.get(_kind(request, endpoint), "chat")

    def remember(self, request: ChatRequest, endpoint: Endpoint, form: Form) -> None:
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[_kind(request, endpoint)] = form


def _kind(request: ChatRequest, endpoint: Endpoint) -> object:
    thinking = request.reasoning_effort, bool(request.thinking_token_limit)
    return endpoint.base_url, request.model, bool(request.tools), thinking
