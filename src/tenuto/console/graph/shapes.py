"""What a drawing is made of. Positions are in pixels, from the top left."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tenuto.model.tasks import Task


class Box(NamedTuple):
    """A task. One without a title is a tile: too small for words."""

    x: int
    y: int
    width: int
    height: int
    ref: str
    task: Task | None  # its latest attempt, once a run has reached it
    title: str = ""
    note: str = ""
    is_operator: bool = False


class Edge(NamedTuple):
    path: str
    taken: bool
    has_arrow: bool = False


class Frame(NamedTuple):
    """An outline around a loop, or around tiles."""

    x: int
    y: int
    width: int
    height: int


class Caption(NamedTuple):
    x: int  # of its middle
    y: int
    text: str
    full_text: str = ""


@dataclass
class Drawing:
    width: int
    height: int
    frames: list[Frame] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)
