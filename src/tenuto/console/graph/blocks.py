"""Geometry. A block is entered at the middle of its top, and left at the middle of its bottom."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from tenuto.console.graph.shapes import Box, Caption, Drawing, Edge, Frame
from tenuto.console.graph.titles import clipped, distinct
from tenuto.model.tasks import Task

_BOX_WIDTH, _BOX_HEIGHT = 168, 44
_GAP = 24
_BEND = 8
_TILE, _TILE_PITCH = 12, 15
_TILES_ACROSS = 20, 36  # for a few tiles, and for hundreds


class Block(NamedTuple):
    width: int
    height: int
    paint: Callable[[Drawing, int, int], None]  # given the middle of its top
    entered: bool = False
    left: bool = False


class Lane(NamedTuple):
    block: Block
    label: str = ""


def box(ref: str, note: str, task: Task | None, is_operator: bool, left: bool) -> Block:
    def paint(drawing: Drawing, x: int, y: int) -> None:
        place = x - _BOX_WIDTH // 2, y, _BOX_WIDTH, _BOX_HEIGHT
        drawing.boxes.append(Box(*place, ref, task, ref, clipped(note, 26), is_operator))

    return Block(_BOX_WIDTH, _BOX_HEIGHT, paint, task is not None, left)


def bypass(taken: bool) -> Block:
    """A branch with nothing in it."""
    return Block(_BOX_WIDTH // 2, 0, lambda drawing, x, y: None, taken, taken)


def column(blocks: Sequence[Block]) -> Block:
    def paint(drawing: Drawing, x: int, y: int) -> None:
        blocks[0].paint(drawing, x, y)
        for above, below in pairwise(blocks):
            y += above.height + _GAP
            drawing.edges.append(Edge(f"M{x} {y - _GAP}V{y}", below.entered, has_arrow=True))
            below.paint(drawing, x, y)

    height = sum(block.height + _GAP for block in blocks) - _GAP
    width = max(block.width for block in blocks)
    return Block(width, height, paint, blocks[0].entered, blocks[-1].left)


def branching(head: Block, lanes: Sequence[Lane], dead_ends: Sequence[Lane] = ()) -> Block:
    """Lanes side by side under `head`. All but the dead ends come together again."""
    drop = _GAP * (5 if any(lane.label for lane in lanes) else 3) // 2
    across = sum(lane.block.width + _GAP for lane in lanes) - _GAP
    height = head.height + drop + max(lane.block.height for lane in lanes) + _GAP

    def paint(drawing: Drawing, x: int, y: int) -> None:
        head.paint(drawing, x, y)
        split, edge = y + head.height, x - across // 2
        top, bottom = split + drop, y + height
        for lane in lanes:
            block, middle = lane.block, edge + lane.block.width // 2
            way_in = _elbow(x, split, split + _GAP // 2, middle, top)
            drawing.edges.append(Edge(way_in, block.entered, has_arrow=block.height > 0))
            block.paint(drawing, middle, top)
            if lane.label:
                text = clipped(lane.label, block.width // 7)
                drawing.captions.append(Caption(middle, top - _GAP, text, lane.label))
            if lane not in dead_ends:
                way_out = _elbow(middle, top + block.height, bottom - _BEND, x, bottom)
                drawing.edges.append(Edge(way_out, block.left))
            edge += block.width + _GAP

    left = any(lane.block.left for lane in lanes)
    return Block(max(across, head.width), height, paint, head.entered, left)


def looping(head: Block, body: Block, repeated: bool) -> Block:
    """`head` over `body` in a frame, with a way back up the right side."""
    inside = column([head, body])
    width, height = inside.width + 3 * _GAP, inside.height + 2 * _GAP

    def paint(drawing: Drawing, x: int, y: int) -> None:
        top, side = y + _GAP // 2, x + inside.width // 2 + _GAP
        end = top + inside.height
        back = (
            f"M{x} {end}{_turn_across(x, end + 2 * _BEND, 1)}H{side - _BEND}"
            f"q{_BEND} 0 {_BEND} -{_BEND}V{top + head.height // 2 + _BEND}"
            f"q0 -{_BEND} -{_BEND} -{_BEND}H{x + head.width // 2}"
        )
        drawing.frames.append(Frame(x - width // 2, y, width, height))
        drawing.edges.append(Edge(f"M{x} {y}V{top}", head.entered))
        drawing.edges.append(Edge(back, repeated, has_arrow=True))
        drawing.edges.append(Edge(f"M{x} {end}V{y + height}", head.left))
        inside.paint(drawing, x, top)

    return Block(width, height, paint, head.entered, head.left)


def tiles(caption: str, tasks: Sequence[tuple[str, Task | None]], left: bool) -> Block:
    """Tasks by reference, too many for a box each, in reading order."""
    across = _TILES_ACROSS[len(tasks) > 200]
    width = across * _TILE_PITCH + _GAP
    height = ceil(len(tasks) / across) * _TILE_PITCH + 40

    def paint(drawing: Drawing, x: int, y: int) -> None:
        drawing.frames.append(Frame(x - width // 2, y, width, height))
        drawing.captions.append(Caption(x, y + 20, caption))
        first = x - (across * _TILE_PITCH - _TILE_PITCH + _TILE) // 2
        for index, (ref, task) in enumerate(tasks):
            row, place = divmod(index, across)
            corner = first + place * _TILE_PITCH, y + 32 + row * _TILE_PITCH
            drawing.boxes.append(Box(*corner, _TILE, _TILE, ref, task))

    return Block(width, height, paint, any(task for _, task in tasks), left)


def drawn(block: Block) -> Drawing:
    margin = 4  # for outlines
    drawing = Drawing(block.width + 2 * margin, block.height + 2 * margin)
    block.paint(drawing, drawing.width // 2, margin)
    titles = distinct(box.title for box in drawing.boxes)
    drawing.boxes = [box._replace(title=titles[box.title]) for box in drawing.boxes]
    # Where edges overlap, the one taken is drawn on top.
    drawing.edges.sort(key=lambda edge: edge.taken)
    return drawing


def _elbow(x: int, y: int, turn: int, to_x: int, to_y: int) -> str:
    """Down to `turn`, across, and down again."""
    if abs(to_x - x) < 2 * _BEND:
        return f"M{x} {y}C{x} {turn} {to_x} {turn} {to_x} {to_y}"
    way = 1 if to_x > x else -1
    down = f"H{to_x - way * _BEND}q{way * _BEND} 0 {way * _BEND} {_BEND}V{to_y}"
    return f"M{x} {y}{_turn_across(x, turn, way)}{down}"


def _turn_across(x: int, y: int, way: int) -> str:
    return f"V{y - _BEND}Q{x} {y} {x + way * _BEND} {y}"
