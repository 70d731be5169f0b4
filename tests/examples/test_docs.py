"""Runs each page's `sh` and `python` blocks in order, beside a copy of the examples.

A page's own `tenuto serve` line, or else a plain one, gives it a server in place of port 8080.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.commands import EXAMPLES, ROOT, execute
from tests.support.servers import ServerProcess, clean_environment

pytestmark = pytest.mark.full

BLOCK = re.compile(r"^```(sh|bash|shell|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SERVE = re.compile(r"^tenuto serve(.*?)&?$", re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text())
]

# Targets are only looked up: some would run this very test, and test_install.py runs `make run`.
PRELUDE = f"""
set -euo pipefail
make() {{ command make --dry-run -C {shlex.quote(str(ROOT))} "$@"; }}
curl() {{ command curl --fail-with-body "$@"; }}
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
async def test_every_command_works(page, tmp_path, db):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    env = clean_environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    text = page.read_text()
    serve = SERVE.search(text)
    flags = shlex.split(serve[1], comments=True) if serve else []
    async with ServerProcess(db, flags=flags, cwd=tmp_path) as server:
        blocks = BLOCK.findall(SERVE.sub("", text, count=1).replace(":8080", f":{server.port}"))
        script = "".join(
            f"python -c {shlex.quote(code)}\n" if language == "python" else code
            for language, code in blocks
        )
        done = await execute("bash", "-xc", PRELUDE + script, cwd=tmp_path, env=env)
    assert done.code == 0, done.stderr + done.stdout
