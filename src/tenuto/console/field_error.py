"""A refusal that a form can show at one of its fields."""

from tenuto.model.errors import InvalidError


class FieldError(InvalidError):
    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field  # the name of its control
