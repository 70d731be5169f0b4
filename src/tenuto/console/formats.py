"""How values are written on a page. Each function is a template filter."""

import json

import msgspec
from markupsafe import Markup

from tenuto.model.codec import iso_time

_NOTHING = "\N{EN DASH}"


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


def words(constant: str) -> str:
    """`TIMED_OUT` as "Timed out"."""
    return constant.replace("_", " ").capitalize()
