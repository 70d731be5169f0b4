"""A finished span, in terms that need no OpenTelemetry import."""

from dataclasses import dataclass

Attributes = dict[str, str | int | list[str]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    name: str
    trace_id: str
    id: str
    parent_id: str
    started: int
    ended: int
    attributes: Attributes
    error: str = ""  # its kind, never its words
    is_client: bool = False
