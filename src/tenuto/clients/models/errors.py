"""How a call to any provider fails."""

from tenuto.model.usage import Tokens


class ModelError(Exception):
    """With `retry`, the same request may succeed once `retry_after` seconds have passed.

    It has `tokens` if the model had begun its work, which is paid for all the same.
    """

    def __init__(
        self, message: str, retry: bool = False, retry_after: int = 0, tokens: Tokens | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.retry = retry
        self.retry_after = retry_after
        self.tokens = tokens


class RateLimitedError(ModelError):
    """The provider is up, and wants fewer calls."""


class OutOfCreditError(ModelError):
    """The quota or the credit is used up, so waiting does not help."""


class ContextTooLongError(ModelError):
    """Only a shorter request can succeed."""
