"""How a call to any provider fails."""


class ModelError(Exception):
    """With `retry`, the same request may succeed once `retry_after` seconds have passed."""

    def __init__(self, message: str, retry: bool = False, retry_after: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.retry = retry
        self.retry_after = retry_after


class ContextTooLongError(ModelError):
    """Only a shorter request can succeed."""
