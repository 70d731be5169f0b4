"""All that the commands write to a terminal or read from one.

Much of it was written by a model, so none of it may move the cursor or reorder a line.
"""

import asyncio
import json
import logging
import os
import re
import sys
import termios
from typing import TextIO

import typer

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Spell out control characters as JSON does, which leaves a JSON document's meaning alone."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str, colour: str | None = None, *, end: str = "\n") -> None:
    typer.secho(_as_one_entry(text) + end, fg=colour, nl=False, err=True)


def show(text: str, colour: str | None = None) -> None:
    """Like `say`, for a command's result, which goes to stdout."""
    typer.secho(_as_one_entry(text), fg=colour)


def _as_one_entry(text: str) -> str:
    """Further lines are marked, so that none can pass for a step or a question of ours."""
    return harmless(text).replace("\n", "\n    | ")


def prompt(text: str) -> str | None:
    """The next line of stdin, trimmed, or None at its end."""
    say(text, end="")
    line = sys.stdin.buffer.readline()
    if text and not line:
        say("")
    return line.decode(errors="replace").strip() if line else None


def discard_typed_ahead() -> None:
    """A line typed before a question was shown is no answer to it."""
    termios.tcflush(sys.stdin, termios.TCIFLUSH)


async def read_line() -> str:
    """A line typed at the terminal, or "" at its end. Unlike `input`, this can be cancelled."""
    loop = asyncio.get_running_loop()
    typed = asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.buffer.readline().decode(errors="replace")


def reserve_stdout() -> TextIO:
    """The real stdout. From now on, what users' functions and their children print is stderr."""
    reserved = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return reserved


def write_json(value: object, to: TextIO | None = None) -> None:
    print(harmless(json.dumps(value, indent=2, ensure_ascii=False)), file=to, flush=True)


class _HarmlessFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return harmless(super().format(record))


def log_to_stderr(level: int, layout: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_HarmlessFormatter(layout))
    logging.basicConfig(level=level, handlers=[handler])
