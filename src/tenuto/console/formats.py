"""How values are written on a page. Each function is a template filter."""

import json
import re

import msgspec
from markupsafe import Markup

from tenuto.model.codec import iso_time
from tenuto.model.pause_wording import spelled_out

_NOTHING = "\N{EN DASH}"
_NEEDS_QUOTES = re.compile(r"""\A(true|false|null|-?\d+(\.\d+)?|)\Z|\A[\s"[{]|\s\Z""")


def time(epoch_ms: int | None) -> Markup:
    """In UTC, which the browser turns into its own zone."""
    if not epoch_ms:
        return Markup(_NOTHING)
    moment = iso_time(epoch_ms)
    return Markup(f'<time datetime="{moment}">{moment[:10]} {moment[11:19]} UTC</time>')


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
