"""Keeping secrets out of a result or a recording.

A secret is replaced wherever it stands, and always alike, so a masked run still replays.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

from tenuto.model.codec import Json, encode

T = TypeVar("T")

MASK = "[masked]"

# An `apiKeySecret` holds only a secret's name.
_NAMES = r"authorization|cookie|password|token|(?<!key)secret|(?:api|access|secret|private)[-_]?key"
_CREDENTIAL_NAME = re.compile(rf"(?:{_NAMES})$", re.I)
_IN_ADDRESS = re.compile(
    rf"://[^/\s:@]*:([^/\s@]+)@|[?&][\w-]{{0,40}}(?:{_NAMES})=([^&\s\"]+)", re.I
)
SHORTEST_MASKED = 8  # a shorter value is as likely a common word, which would vanish everywhere


def masked(document: Json, secrets: Iterable[str] = ()) -> Json:
    """Without these secrets, nor any value that the document itself shows to be a credential."""
    values = {*secrets, *credentials_in(document)} - {""}
    return dict(zip(document, masked_value(list(document.values()), values), strict=True))


def masked_value(original: T, secrets: Collection[str]) -> T:
    if not secrets:
        return original
    spellings = sorted({s for value in secrets for s in _spellings(value)}, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, spellings)))

    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(key): mask(item) for key, item in value.items()}
        if isinstance(value, list):
            return [mask(item) for item in value]
        return pattern.sub(MASK, value) if isinstance(value, str) else value

    return cast(T, mask(original))


def credentials_in(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from credentials_in(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from credentials_in(item, name)
    elif isinstance(value, str):
        found = [password or key for password, key in _IN_ADDRESS.findall(value)]
        if _CREDENTIAL_NAME.search(name):
            found.append(re.sub(r"(?i)^(bearer|basic|token) +", "", value))
        yield from (each for each in found if len(each) >= SHORTEST_MASKED and "${" not in each)


def _spellings(value: str) -> set[str]:
    """A tool's result reaches the model as JSON text, which may itself hold JSON text."""
    once = encode(value).decode()[1:-1]
    return {value, once, encode(once).decode()[1:-1], quote(value, safe=""), quote_plus(value)}
