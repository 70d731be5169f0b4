"""The live tokens example, run as its reader would run it."""

import sys

from tests.support.commands import EXAMPLES, execute

TYPEWRITER = [sys.executable, EXAMPLES / "live_tokens" / "typewriter.py"]


async def test_it_prints_the_answer(server, mock):
    mock.script("Tea is a leaf.")
    done = await execute(*TYPEWRITER, server.url, "openai/test", "What is tea?")
    assert (done.code, done.stdout) == (0, "Tea is a leaf.\n"), done.stderr
