"""Keeping reads, commands and starts inside the current scope."""

from collections.abc import Callable
from typing import TypeVar

from tenuto.model.errors import NotFoundError
from tenuto.model.labels import inherited
from tenuto.model.records import Execution
from tenuto.model.scopes import Scope, current_scope
from tenuto.rules.tasks.run import Run

T = TypeVar("T")


def confined(command: Callable[[Run], T]) -> Callable[[Run], T]:
    """A run outside the scope is refused in the same words as one that does not exist."""
    if not (scope := current_scope.get()):
        return command

    def checked(run: Run) -> T:
        if not scope.items() <= run.execution.labels.items():
            raise NotFoundError(f"No such execution: {run.id}")
        return command(run)

    return checked


def stamp(new: Execution, scope: Scope) -> None:
    if scope:
        new.scope = dict(scope)
        new.labels = inherited(new.scope, new.labels)
