"""Tables and values, laid out for people."""

import shutil
import sys
import time
from collections.abc import Sequence

import typer

from tenuto.cli.terminal import harmless, say
from tenuto.model.codec import Json, as_text
from tenuto.model.workflows import WorkflowStatus

COLOURS = {
    "COMPLETED": "green",
    **dict.fromkeys(("RUNNING", "IN_PROGRESS", "SCHEDULED"), "cyan"),
    **dict.fromkeys(("PAUSED", "COMPLETED_WITH_ERRORS", "CANCELED", "TERMINATED"), "yellow"),
    **dict.fromkeys(("FAILED", "FAILED_WITH_TERMINAL_ERROR", "TIMED_OUT"), "red"),
}
_GAP = "  "
_NARROWEST = 20
_LONGEST_VALUE = 200


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A line for each row. On a terminal, the last column is cut to fit."""
    lines = [headings, *([_one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if sys.stdout.isatty():
        taken = sum(width + len(_GAP) for width in widths[:-1])
        widths[-1] = max(shutil.get_terminal_size().columns - taken, _NARROWEST)
    for line in lines:
        cells = [*map(str.ljust, line[:-1], widths), _cut(line[-1], widths[-1])]
        styled = [
            typer.style(cell, fg=COLOURS.get(cell.strip()) if heading == "STATUS" else None)
            for heading, cell in zip(headings, cells, strict=True)
        ]
        typer.secho(_GAP.join(styled if line is not headings else cells), bold=line is headings)


def brief(value: object) -> str:
    return _cut(as_text(value), _LONGEST_VALUE)


def duration(milliseconds: float) -> str:
    seconds = max(milliseconds, 0) / 1000
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def elapsed(start_ms: float, end_ms: float = 0) -> str:
    """Until now, if there is no end yet."""
    return duration((end_ms or time.time() * 1000) - start_ms)


def _one_line(text: str) -> str:
    return harmless(text).replace("\n", " ").replace("\t", " ")


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def show_outcome(run: Json) -> bool:
    """Print the last line about an ended run. Returns whether it completed."""
    completed: bool = run["status"] == WorkflowStatus.COMPLETED
    outcome = f"{run['workflowName']} {run['status']}"
    reason = run.get("reasonForIncompletion")
    say(f"{outcome}: {reason}" if reason else outcome, "green" if completed else "red")
    return completed
