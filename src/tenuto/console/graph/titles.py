"""Names cut to fit a box, and still told apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import and_

_LETTERS = 18  # that fit a box
_WORD = re.compile(r"\d+|[^\W\d_][^\W\d_A-Z]*")


def clipped(text: str, letters: int = _LETTERS) -> str:
    """Drops the middle, since names that belong together mostly differ at one end."""
    half = letters // 2
    return text if len(text) <= letters else f"{text[:half]}…{text[1 - half :]}"


def distinct(names: Iterable[str]) -> dict[str, str]:
    """A title for each name. Those that would read alike show the words in which they differ."""
    titles = {name: clipped(name) for name in names}
    for group in _alike(titles):
        words = {name: Counter(_WORD.findall(name)) for name in group}
        shared = reduce(and_, words.values())
        for name in group:
            if own := words[name] - shared:
                titles[name] = clipped(f"…{'…'.join(own)}…")
    for group in _alike(titles):
        for number, name in enumerate(group, 1):
            titles[name] = f"{clipped(name, _LETTERS - 4)} #{number}"
    return titles


def _alike(titles: dict[str, str]) -> list[list[str]]:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name, title in titles.items():
        groups[title].append(name)
    return [group for group in groups.values() if len(group) > 1]
