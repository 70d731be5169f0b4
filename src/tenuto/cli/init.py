"""`tenuto init`: a small project that runs as it is."""

import shlex
from importlib.resources import files
from pathlib import Path

from tenuto.cli import terminal
from tenuto.model.errors import ConflictError, InvalidError

_FILES = ("README.md", "agent.yaml", "workflow.yaml", "tools.py")
_FIRST_RUN = "tenuto run workflow.yaml --agent agent.yaml --workers tools.py --input order=A-1042"


def init(folder: Path) -> None:
    try:
        if taken := [name for name in _FILES if (folder / name).exists()]:
            raise ConflictError(
                f"{folder.absolute()} already has {', '.join(taken)}, so nothing was written. "
                "Name a new folder: tenuto init FOLDER"
            )
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            (folder / name).write_bytes((files("tenuto.cli") / "starter" / name).read_bytes())
    except OSError as error:
        raise InvalidError(f"{error.filename or folder}: {error.strerror}") from error
    terminal.show(f"Wrote {', '.join(_FILES)}. Try it, with no server and no API key:", "green")
    terminal.show("")
    if folder != Path():
        terminal.show(f"  cd {shlex.quote(str(folder))}")
    terminal.show(f"  {_FIRST_RUN}")
