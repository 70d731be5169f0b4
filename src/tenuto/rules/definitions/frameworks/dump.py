"""A framework's object, as the SDK dumps it. Whatever a translator does not take is refused."""

from collections.abc import Callable
from typing import Any

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import convert

Translation = tuple[Json, list[str]]  # an agent's config, and warnings about what it leaves out
Translator = Callable[[Json], Translation]


class Dump:
    def __init__(self, fields: Json, path: str = "") -> None:
        self.path = path
        self.type = str(fields.get("_type") or "")  # the name of its class
        self._left = {key: value for key, value in fields.items() if key != "_type"}
        self._parts: list[Dump] = []
        self._remarks: list[str] = []

    def peek(self, key: str) -> Any:
        return self._left.get(key)

    def take(self, key: str, kind: object = str) -> Any:
        """A field's value, or None."""
        value = self._left.pop(key, None)
        with located(self._path_to(key)):
            return None if value is None else convert(value, kind)

    def part(self, key: str) -> "Dump":
        """A field that holds an object. A missing one is empty."""
        return self._adopt(self._left.pop(key, None) or {}, self._path_to(key))

    def parts(self, key: str) -> list["Dump"]:
        """A field that holds a list of objects, or just one."""
        given = self._left.pop(key, None) or []
        parts = []
        for index, item in enumerate(given if isinstance(given, list) else [given]):
            path = f"{self._path_to(key)}[{index}]"
            if isinstance(item, str) and item.startswith("<circular ref"):
                raise InvalidError(f"{path} is not supported: it leads back to an agent above it")
            parts.append(self._adopt(item, path))
        return parts

    def named_parts(self, key: str) -> dict[str, "Dump"]:
        named = self.take(key, Json) or {}
        return {name: self._adopt(named[name], f"{self._path_to(key)}.{name}") for name in named}

    def expect(self, **defaults: object) -> None:
        """These values ask for nothing, so they are not refused."""
        for key, default in defaults.items():
            if self._left.get(key) == default:
                del self._left[key]

    def skip(self, *keys: str) -> None:
        """These only describe. With no keys, all that is left is skipped."""
        for key in keys or list(self._left):
            self._left.pop(key, None)

    def warn(self, remark: str) -> None:
        self._remarks.append(f"{self.path} {remark}".lstrip())

    def refusal(self, cause: str) -> InvalidError:
        return InvalidError(f"{self.path} {cause}".lstrip())

    def translated(self, config: Json) -> Translation:
        dumps = self._with_parts()
        left = [d._path_to(key) for d in dumps for key, value in d._left.items() if _is_set(value)]
        if left:
            raise InvalidError(f"These settings are not supported: {', '.join(left)}")
        return config, [remark for dump in dumps for remark in dump._remarks]

    def _adopt(self, fields: object, path: str) -> "Dump":
        with located(path):
            self._parts.append(Dump(convert(fields, Json), path))
        return self._parts[-1]

    def _with_parts(self) -> list["Dump"]:
        return [self, *(dump for part in self._parts for dump in part._with_parts())]

    def _path_to(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key


def _is_set(value: object) -> bool:
    return value is not False and value not in (None, "", [], {})
