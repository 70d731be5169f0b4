"""The documents example, run as its reader would run it."""

import sys

import pytest

from tests.support.commands import EXAMPLES, execute
from tests.support.servers import clean_environment, free_port

SUMMARISE = EXAMPLES / "documents" / "summarise.py"


@pytest.mark.full
async def test_the_fallback_summarises_every_document_when_the_first_model_is_down(tmp_path):
    nobody = f"http://127.0.0.1:{free_port()}/v1"
    env = clean_environment(OPENAI_API_KEY="unused", OPENAI_BASE_URL=nobody)
    command = [sys.executable, SUMMARISE, "openai/test", "scripted/demo"]
    done = await execute(*command, cwd=tmp_path, env=env)
    assert done.code == 0, done.stderr
    lines = done.stdout.splitlines()
    assert len(lines) == 200
    assert all(f"Document {number} " in line for number, line in enumerate(lines))
    assert len(SUMMARISE.read_text().splitlines()) < 40
