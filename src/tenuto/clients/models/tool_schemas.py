"""A tool's JSON Schema in a form that providers take, and its arguments under either's keys."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from tenuto.model.codec import Json, as_text

_BRANCHES = ("allOf", "anyOf", "oneOf")
_NOT_AT_TOP = (*_BRANCHES, "enum", "const", "not", "$ref")
_IN_PLACE = (*_BRANCHES, "then", "else")
_HOLD_SCHEMAS = (*_IN_PLACE, "if", "not", "items", "prefixItems", "additionalProperties")
_NAME_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")


def aliases_for(names: Iterable[str], allowed: re.Pattern[str]) -> dict[str, str]:
    """For each name that is not allowed, one that is, and that no other has."""
    taken, aliases = set(names), {}
    for name in sorted(name for name in taken if not allowed.fullmatch(name)):
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")[:56] or "key"
        alias = stem = f"_{stem}" if stem[0].isdigit() else stem
        number = 1
        while alias in taken:
            number += 1
            alias = f"{stem}_{number}"
        taken.add(alias)
        aliases[name] = alias
    return aliases


class FittedSchema:
    def __init__(self, schema: Json, allowed_key: re.Pattern[str]) -> None:
        self._own = schema
        keys = (key for each in _all_in(schema) for key in _named(each, "properties"))
        self._aliases = aliases_for(keys, allowed_key)
        self._originals = {alias: key for key, alias in self._aliases.items()}
        # The new definition's name, by the `$ref` to its old place.
        self._moved: dict[str, str] = {}
        self._definitions: Json = {}
        fitted = self._fit(schema)
        if self._definitions:
            fitted["$defs"] = _named(fitted, "$defs") | self._definitions
        self.schema = _plain_object(fitted)

    @property
    def renames(self) -> bool:
        return bool(self._aliases)

    def for_model(self, arguments: Any) -> Any:
        return self._renamed(arguments, [self._own], outward=True)

    def for_tool(self, arguments: Any) -> Any:
        return self._renamed(arguments, [self._own], outward=False)

    def _fit(self, schema: Json) -> Json:
        fitted = _with_children(schema, self._fit)
        if properties := _named(fitted, "properties"):
            fitted["properties"] = dict(map(self._property, properties, properties.values()))
        if isinstance(required := fitted.get("required"), list):
            fitted["required"] = [self._aliases.get(str(key), key) for key in required]
        if "array" in _listed(fitted.get("type")):
            fitted.setdefault("items", {})  # OpenAI and Gemini refuse an array without
        if isinstance(ref := fitted.get("$ref"), str) and not _DEFINITION.fullmatch(ref):
            fitted["$ref"] = self._as_definition(ref)
        return fitted

    def _property(self, key: str, schema: Any) -> tuple[str, Any]:
        """Descriptions and a tool's errors use the original key, so tell the model what it is."""
        if key in self._aliases and isinstance(schema, dict):
            schema = _with_note(schema, f"Stands for `{key}`.")
        return self._aliases.get(key, key), schema

    def _as_definition(self, ref: str) -> str:
        """The place that it points to may be renamed or taken out."""
        if (target := _target(self._own, ref)) is None:
            return ref
        if ref not in self._moved:
            name = self._moved[ref] = f"tenuto_{len(self._moved)}"
            self._definitions[name] = self._fit(target)
        return f"#/$defs/{self._moved[ref]}"

    def _renamed(self, value: Any, schemas: list[Any], outward: bool) -> Any:
        """Only keys that the schema declares at that place: those of free-form data are data."""
        applying = list(_applying(self._own, schemas, _IN_PLACE, set()))
        if isinstance(value, list):
            items = [s for each in applying for k in ("items", "prefixItems") for s in _in(each, k)]
            return [self._renamed(item, items, outward) for item in value]
        if not isinstance(value, dict):
            return value
        declared = [_named(each, "properties") for each in applying]
        others = [s for each in applying for s in _in(each, "additionalProperties")]
        others += [s for each in applying for s in _named(each, "patternProperties").values()]
        renamed: Json = {}
        for key, item in value.items():
            own = key if outward else self._originals.get(key) or key
            found = [properties[own] for properties in declared if own in properties]
            name = (self._aliases.get(own, own) if outward else own) if found else key
            renamed[name] = self._renamed(item, found or others, outward)
        return renamed


def _plain_object(schema: Json) -> Json:
    """One object with the properties of every branch. Lost constraints go in its description."""
    rules = {keyword: schema[keyword] for keyword in _NOT_AT_TOP if keyword in schema}
    plain = {keyword: value for keyword, value in schema.items() if keyword not in rules}
    if "type" in plain:
        plain["type"] = "object"
    if not rules:
        return plain
    choices: dict[str, list[Any]] = {}
    for branch in _applying(schema, [schema], _BRANCHES, set()):
        for key, choice in _named(branch, "properties").items():
            if choice not in choices.setdefault(key, []):
                choices[key].append(choice)
    plain["properties"] = {k: c[0] if len(c) == 1 else {"anyOf": c} for k, c in choices.items()}
    always = _applying(schema, [schema], ("allOf",), set())
    required = (key for each in always for key in _listed(each.get("required")))
    plain["required"] = list(dict.fromkeys(key for key in required if isinstance(key, str)))
    return _with_note(plain, f"The arguments must also fit this schema: {as_text(rules)}")


def _applying(
    root: Json, schemas: list[Any], through: tuple[str, ...], seen: set[int]
) -> Iterator[Json]:
    """These schemas, and the subschemas that apply to the same value."""
    for schema in schemas:
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            more = [each for keyword in through for each in _in(schema, keyword)]
            yield from _applying(root, [_target(root, schema.get("$ref")), *more], through, seen)


def _target(root: Json, ref: object) -> Json | None:
    if not isinstance(ref, str) or ref.partition("/")[0] != "#":
        return None
    node: Any = root
    for step in unquote(ref).split("/")[1:]:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        name = step.replace("~1", "/").replace("~0", "~")
        node = node.get(name) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else None


def _all_in(schema: Json) -> Iterator[Json]:
    yield schema
    children = [each for keyword in _HOLD_SCHEMAS for each in _in(schema, keyword)]
    children += [each for keyword in _NAME_SCHEMAS for each in _named(schema, keyword).values()]
    for child in children:
        if isinstance(child, dict):
            yield from _all_in(child)


def _with_children(schema: Json, change: Callable[[Json], Json]) -> Json:
    def changed(child: Any) -> Any:
        if isinstance(child, list):
            return [changed(each) for each in child]
        return change(child) if isinstance(child, dict) else child

    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS:
            copy[keyword] = changed(value)
        elif keyword in _NAME_SCHEMAS and isinstance(value, dict):
            copy[keyword] = {name: changed(child) for name, child in value.items()}
    return copy


def _with_note(schema: Json, note: str) -> Json:
    return schema | {"description": f"{schema.get('description') or ''} {note}".lstrip()}


def _named(schema: Json, keyword: str) -> Json:
    return value if isinstance(value := schema.get(keyword), dict) else {}


def _in(schema: Json, keyword: str) -> list[Any]:
    return _listed(schema[keyword]) if keyword in schema else []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
