"""Programs that use the Python API pass both type checkers."""

import sys
from importlib.resources import files

import pytest

from tests.support.commands import EXAMPLES, ROOT, execute

pytestmark = [pytest.mark.full, pytest.mark.timeout(300)]

PROGRAMS = [
    *(path for path in sorted(EXAMPLES.glob("*/*.py")) if not path.name.startswith("test_")),
    ROOT / "tests/python/test_first_program.py",
]


async def test_mypy():
    done = await execute(sys.executable, "-m", "mypy", "--strict", *PROGRAMS, cwd=ROOT)
    assert done.code == 0, done.stdout + done.stderr


async def test_pyright():
    # The package's own launcher looks for updates and may download Node, so it is not used.
    checker = files("pyright") / "dist" / "index.js"
    done = await execute("node", checker, "--pythonpath", sys.executable, *PROGRAMS, cwd=ROOT)
    assert done.code == 0, done.stdout + done.stderr
