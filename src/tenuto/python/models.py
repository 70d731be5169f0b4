"""A model with limits on its calls."""

from dataclasses import KW_ONLY, dataclass

from tenuto.model.codec import Json
from tenuto.model.definitions import CONCURRENCY, RATE, model_def_name
from tenuto.model.errors import InvalidError


@dataclass(frozen=True)
class Model:
    """`provider/name`, with limits that hold for every call to it, across runs and nodes."""

    name: str
    _: KW_ONLY
    concurrency: int | None = None  # calls in flight at once
    per_minute: int | None = None  # calls begun in any 60 seconds

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not all(self.name.partition("/")):
            raise InvalidError(f"A Model's name is written provider/name, not {self.name!r}")
        for setting in ("concurrency", "per_minute"):
            value = getattr(self, setting)
            if value is not None and (type(value) is not int or value < 1):
                raise InvalidError(
                    f"Model({self.name!r}): `{setting}` must be a whole number from 1, "
                    f"not {value!r}"
                )

    def __str__(self) -> str:
        return self.name

    def task_def(self) -> Json | None:
        """The task definition that sets its limits, if it has any."""
        limits: Json = {CONCURRENCY: self.concurrency} if self.concurrency else {}
        if self.per_minute:
            limits |= {RATE: self.per_minute, "rateLimitFrequencyInSeconds": 60}
        return {"name": model_def_name(self.name)} | limits if limits else None
