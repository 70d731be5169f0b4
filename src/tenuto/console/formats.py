"""How values are written on a page. Each function is a template filter."""

import json
import re

import msgspec
from markupsafe import Markup, escape

from tenuto.model.codec import iso_time
from tenuto.model.pause_wording import spelled_out

_NOTHING = "\N{EN DASH}"
_NEEDS_QUOTES = re.compile(r"""\A(true|false|null|-?\d+(\.\d+)?|)\Z|\A[\s"[{]|\s\Z""")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_TASK_FAILURE = re.compile(r"Task \S+ failed with status: (\w+) and reason: '(.*)'", re.DOTALL)


def time(epoch_ms: int | None) -> Markup:
    """In UTC, which the browser turns into its own zone."""
    if not epoch_ms:
        return Markup(_NOTHING)
    return _time_element(iso_time(epoch_ms))


def with_time(sentence: str) -> Markup:
    """Only the first time is the server's: a later one is part of an error that it quotes."""
    if not (found := _MOMENT.search(sentence)):
        return escape(sentence)
    return sentence[: found.start()] + _time_element(found[0]) + sentence[found.end() :]


def _time_element(moment: str) -> Markup:
    return Markup(f'<time datetime="{moment}">{moment[:10]} {moment[11:19]} UTC</time>')


def root_cause(reason: str) -> str:
    """A run's reason, without the ids that it gains in each workflow on the way up."""
    while found := _TASK_FAILURE.search(reason):
        reason = found[2] or f"A task ended as {words(found[1]).lower()}, with no reason given"
    return reason


def duration(ms: float | None) -> str:
    if ms is None:
        return _NOTHING
    if ms < 1000:
        return f"{max(ms, 0):.0f} ms"
    if ms < 10_000:
        return f"{ms / 1000:.1f} s"
    minutes, seconds = divmod(int(ms // 1000), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h"
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def cost(dollars: float | None) -> str:
    if dollars is None:
        return _NOTHING
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def number(count: int) -> str:
    return f"{count:,}"


def pretty_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=msgspec.to_builtins)


def exact(value: object) -> str:
    """Text is quoted where it could pass for another value, or has space at an end."""
    if not isinstance(value, str):
        return spelled_out(pretty_json(value))
    return spelled_out(f'"{value}"' if _NEEDS_QUOTES.search(value) else value)


def words(constant: str) -> str:
    """`TIMED_OUT` as "Timed out"."""
    return constant.replace("_", " ").capitalize()
