"""Run code that uses the official Python SDK, which lives in an environment of its own.

    result = await sdk.run("tests.compat.sdk.programs.tasks", "polling", server, key="value")

This calls `polling(key="value")` of that module, with CONDUCTOR_SERVER_URL naming the server.
Arguments and result are JSON, and an exception fails the test with its traceback. The SDK is
slow to import, so one interpreter imports it and forks for each call: calls share no state, may
run at once, and leave no process behind. Programs can import the SDK and the standard library.
"""

import ast
import asyncio
import json
import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.environments import environment
from tests.support.servers import clean_environment

ROOT = Path(__file__).parents[2]


class ProgramError(AssertionError):
    """The traceback of a program that failed."""


def checks(module):
    """The names of a program's `check_*` functions, to make a test of each."""
    tree = ast.parse((ROOT / f"{module.replace('.', '/')}.py").read_text())
    functions = (node for node in tree.body if isinstance(node, ast.FunctionDef))
    return [function.name for function in functions if function.name.startswith("check_")]


class Sdk:
    """`preload` names the modules to import once. `pins` is a file of tests/environments."""

    def __init__(self, *preload, pins="conductor-python", env=None):
        self.preload, self.pins, self.env = preload, pins, env or {}

    def __enter__(self):
        python = environment(self.pins)
        with ExitStack() as stack:
            # Not pytest's directory, whose path can be too long for a socket.
            self.home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            command = [python, "-u", "-m", "tests.support.sdk_host", self.home / "socket"]
            host = subprocess.Popen(
                [*command, *self.preload],
                env=clean_environment(PYTHONPATH=str(ROOT), HOME=str(self.home), **self.env),
                cwd=self.home,
                stdout=subprocess.PIPE,
            )
            stack.enter_context(host)
            stack.callback(host.kill)
            assert b"ready\n" in host.stdout, "the SDK's interpreter did not start"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    async def run(self, module, function, server, /, *, env=None, **arguments):
        """What the function returns. Cancel this to kill the program and its workers."""
        reader, writer = await asyncio.open_unix_connection(self.home / "socket", limit=2**26)
        group = int(await reader.readline())
        with tempfile.NamedTemporaryFile("r", dir=self.home, errors="replace") as output:
            request = {
                "module": module,
                "function": function,
                "arguments": arguments,
                "env": {"CONDUCTOR_SERVER_URL": f"{server.url}/api", **(env or {})},
                "output": output.name,
            }
            try:
                writer.write(json.dumps(request).encode() + b"\n")
                line = await reader.readline()
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
                writer.close()
                print(output.read(), end="")
        reply = json.loads(line) if line else {"error": "the program died without an answer"}
        if "error" in reply:
            raise ProgramError(reply["error"])
        return reply["result"]
