"""How a value is written in a path, query, header, cookie or form: OpenAPI's styles."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal
from urllib.parse import quote, quote_plus

from tenuto.model.codec import Json, as_text, encode, without_nulls
from tenuto.model.wire import Wire

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

Escape = Callable[[str], str]
Pair = tuple[str, str]
Place = Literal["path", "query", "header", "cookie"]
StyleName = Literal[
    "simple",
    "label",
    "matrix",
    "form",
    "cookie",
    "spaceDelimited",
    "pipeDelimited",
    "deepObject",
    "tabDelimited",  # Swagger's `tsv`
    "json",  # a parameter with JSON `content`
]

in_url: Escape = partial(quote, safe="")

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_HARMLESS_RESERVED = ":/?@!$'()*,"  # the others would end the value or change it


class Style(Wire):
    style: StyleName = "form"
    explode: bool = False
    allow_reserved: bool = False
    item_styles: list[StyleName] = []  # for Swagger's lists within lists, outermost first


class Parameter(Style, kw_only=True):
    name: str
    place: Place


def as_pairs(name: str, value: Any, how: Style | None, escape: Escape) -> list[Pair]:
    """Escaped names and values. With no style, a list repeats its name and an object is JSON."""
    if value is None:
        return []
    if how is None:
        items = value if isinstance(value, list) else [value]
        return [(escape(name), escape(as_text(item))) for item in items if item is not None]
    if how.style == "deepObject":
        return [(escape(key), escape(text)) for key, text in _bracketed(name, value)]
    key = escape(name)
    if how.allow_reserved and escape is not str:
        escape = partial(quote, safe=_HARMLESS_RESERVED)
    if how.style == "json":
        return [(key, escape(encode(value).decode()))]
    if how.explode and isinstance(value, dict):
        return [(escape(k), escape(as_text(v))) for k, v in without_nulls(value).items()]
    texts = _texts(value, how.item_styles, escape)
    if how.explode or not texts:
        return [(key, text) for text in texts]
    return [(key, _delimiter(how.style, escape).join(texts))]


def as_segment(value: Any, how: Parameter | None, escape: Escape) -> str:
    """The text for a path or a header."""
    if how is None:
        return escape(as_text(value))
    pairs = as_pairs(how.name, value, how, escape)
    if how.style == "matrix":
        return "".join(f";{key}={text}" if text else f";{key}" for key, text in pairs)
    keyed = how.explode and isinstance(value, dict)
    texts = [f"{key}={text}" if keyed else text for key, text in pairs]
    return "".join(f".{text}" for text in texts) if how.style == "label" else ",".join(texts)


def form_pairs(fields: Json, styles: Mapping[str, Style], escape: Escape) -> list[Pair]:
    return [p for name in fields for p in as_pairs(name, fields[name], styles.get(name), escape)]


def form_text(fields: Json, styles: Mapping[str, Style]) -> str:
    return joined(form_pairs(fields, styles, quote_plus))


def joined(pairs: Iterable[Pair], between: str = "&") -> str:
    return between.join(f"{name}={text}" for name, text in pairs)


def header_key(name: str) -> str:
    """Many servers read `X_Key` as `X-Key`."""
    return name.lower().replace("_", "-")


def cookie_names(headers: Mapping[str, str | None]) -> set[str]:
    given = ";".join(value or "" for name, value in headers.items() if name.lower() == "cookie")
    return {cookie.partition("=")[0].strip() for cookie in given.split(";")}


def _texts(value: Any, item_styles: list[StyleName], escape: Escape) -> list[str]:
    if isinstance(value, dict):
        value = [part for pair in without_nulls(value).items() for part in pair]
    return [
        _delimiter(item_styles[0], escape).join(_texts(item, item_styles[1:], escape))
        if item_styles and isinstance(item, list)
        else escape(as_text(item))
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


def _delimiter(style: StyleName, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if style in _DELIMITERS else ","


def _bracketed(name: str, value: Any) -> Iterator[Pair]:
    """OpenAPI defines one level. Deeper ones and lists go on in the same way, as in `a[b][0]`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)
