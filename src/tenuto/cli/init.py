"""`tenuto init`: a small project that runs as it is."""

import shlex
from importlib.resources import files
from pathlib import Path

from tenuto.cli import terminal
from tenuto.model.errors import ConflictError, InvalidError

_YAML_FILES = ("README.md", "agent.yaml", "workflow.yaml", "tools.py")
_PYTHON_FILES = ("README.md", "agents.py", "test_agents.py")
_FIRST_RUN = "tenuto run workflow.yaml --agent agent.yaml --workers tools.py --input order=A-1042"


def init(folder: Path, python: bool) -> None:
    source, names = ("starter_python", _PYTHON_FILES) if python else ("starter", _YAML_FILES)
    try:
        if taken := [name for name in names if (folder / name).exists()]:
            raise ConflictError(
                f"{folder.absolute()} already has {', '.join(taken)}, so nothing was written. "
                "Name a new folder: tenuto init FOLDER"
            )
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            (folder / name).write_bytes((files("tenuto.cli") / source / name).read_bytes())
    except OSError as error:
        raise InvalidError(f"{error.filename or folder}: {error.strerror}") from error
    terminal.show(f"Wrote {', '.join(names)}. Try it, with no server and no API key:", "green")
    terminal.show("")
    if folder != Path():
        terminal.show(f"  cd {shlex.quote(str(folder))}")
    terminal.show("  pip install pytest && pytest" if python else f"  {_FIRST_RUN}")
