"""What the Python forms share: checks on keyword arguments, and the functions of one agent."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from tenuto.handlers.functions import Function
from tenuto.loader import distinct
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.python.models import Model


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = get_close_matches(name, known, 1)
            hint = f". Did you mean `{near[0]}`?" if near else ""
            raise InvalidError(f"there is no argument `{name}`{hint}")


def camel(name: str) -> str:
    return re.sub(r"_(.)", lambda found: found[1].upper(), name)


def listed(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise InvalidError(f"expected a list, not {value!r}")
    return list(value)


def name_of(function: object) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else ""


class Functions:
    """Gathers an agent's functions, by task name, and its models' limits, as it is written."""

    def __init__(self, agent: str, model: str = "") -> None:
        self.agent, self.model = agent, model
        self.found: dict[str, Function] = {}
        self.task_defs: list[Json] = []

    def limit(self, task_defs: Iterable[Json]) -> None:
        self.task_defs = distinct([*self.task_defs, *task_defs])

    def model_name(self, model: object) -> str:
        if not isinstance(model, str | Model):
            raise InvalidError(f"expected a model's name or a Model, not {model!r}")
        if isinstance(model, Model) and (task_def := model.task_def()):
            self.limit([task_def])
        return str(model)

    def add(
        self, name: str, function: Callable[..., Any], description: str | None = None
    ) -> Function:
        handler = Function(function, name=f"{self.agent}.{name}", description=description)
        self.include({handler.name: handler})
        return handler

    def include(self, others: Mapping[str, Function]) -> None:
        for name, handler in others.items():
            if self.found.setdefault(name, handler).function != handler.function:
                raise InvalidError(f"two different functions are named '{name}'")
