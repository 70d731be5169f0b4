"""The server's end of one child process."""

import asyncio
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from tenuto.model.errors import UnavailableError
from tenuto.model.limits import MAX_SCRIPT_MEMORY_BYTES, MAX_SCRIPT_RESULT_BYTES, MB
from tenuto.model.scripts import ScriptError, ScriptTimeoutError

_PROGRAM = Path(__file__).with_name("program.py")


class Child:
    def __init__(self, process: asyncio.subprocess.Process, seconds: float) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._requests = process.stdin
        self._replies = process.stdout
        self._seconds = seconds

    @classmethod
    async def start(cls, seconds: float) -> Self:
        limits = (seconds, MAX_SCRIPT_MEMORY_BYTES, MAX_SCRIPT_RESULT_BYTES)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", str(_PROGRAM), *map(str, limits)),
            *filter(None, sys.path),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env={},
            limit=MAX_SCRIPT_RESULT_BYTES + MB,
            start_new_session=True,  # or Ctrl-C would fail the scripts of a server that is stopping
        )
        child = cls(process, seconds)
        try:
            if not await child._replies.readline():
                raise UnavailableError("The process that runs scripts did not start")
        except BaseException:
            await child.stop()
            raise
        return child

    async def ask(self, request: bytes) -> bytes:
        if not self._requests.is_closing():
            self._requests.write(request)
        if (reply := await self._replies.readline()).endswith(b"\n"):
            return reply
        code = await self._process.wait()
        if code == -signal.SIGALRM:
            raise ScriptTimeoutError(f"the script ran for more than {self._seconds:g} seconds")
        if code in (-signal.SIGABRT, -signal.SIGSEGV):  # how jq takes a failed allocation
            raise ScriptError("the script ran out of memory")
        raise UnavailableError(f"The process that ran the script ended with status {code}")

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()

    async def stop(self) -> None:
        self.kill()
        self._requests.close()
        await self._replies.read()  # a process is not done while its pipe is full
        await self._process.wait()
