"""`tenuto copy`: from SQLite to PostgreSQL, with a progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
import uvloop

from tenuto import app
from tenuto.cli.terminal import say


def copy(source: str, target: str) -> None:
    rows = uvloop.run(app.copy_database(source, target, _progress_bar))
    say(f"Copied {rows:,} rows. From now on, serve the copy in place of {source}.")


@contextmanager
def _progress_bar(rows: int) -> Iterator[Callable[[int], None]]:
    with typer.progressbar(length=rows, label="Copying", show_pos=True, file=sys.stderr) as bar:
        yield bar.update
