"""One peer's processes, with the model that it talks to. Rows measure through this."""

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import aiohttp

from bench.model import WORD, WORDS, answer_after
from bench.peers.protocol import STREAMED, Peer, Server, Stage
from bench.rig import Process, WrongResultError, expect, serving, sqlite_bytes
from tests.support.environments import environment
from tests.support.servers import clean_environment

AT_ONCE = 50
TOOL_CALLS = 3
SAMPLE_SECONDS = 5
NO_UPDATE_CHECK = {"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"}


def python_of(peer: Peer) -> str:
    """Builds the environment when it is first asked for."""
    pins = Path(__file__).parent / "pins"
    return str(environment(peer.environment, pins)) if peer.environment else sys.executable


def new_ids(count: int) -> list[str]:
    return [uuid4().hex for _ in range(count)]


class Trial:
    def __init__(
        self, peer: Peer, stage: Stage, http: aiohttp.ClientSession, seconds: float
    ) -> None:
        self.peer, self.stage, self.http = peer, stage, http
        self.seconds = seconds  # how long a sample of many runs lasts
        self.server: Server | None = None
        self._python = python_of(peer)
        self._client: asyncio.subprocess.Process | None = None
        self._servers = AsyncExitStack()
        self._warm = False

    async def launch(self) -> float:
        """Start what is not running, and return the `perf_counter` at which the launch began."""
        began = time.perf_counter()
        self._client = await asyncio.create_subprocess_exec(
            *(self._python, "-m", "bench.peers.runner", self.peer.client),
            env=clean_environment(HOME=self.stage.folder, **NO_UPDATE_CHECK),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=2**26,
        )
        if self.peer.agent_in_server:
            await self._answer()
            began = time.perf_counter()
        if self.peer.server and not self.server:
            self.server = await self._servers.enter_async_context(self.peer.server(self.stage))
        if not self.peer.agent_in_server:
            await self._answer()
        await self._ask(
            asdict(replace(self.stage, server_url=self.server.url if self.server else ""))
        )
        return began

    async def warm_up(self) -> None:
        """Launch and warm the peer, unless an earlier row has."""
        if not self._client:
            await self.launch()
        if not self._warm:
            await self._batch(new_ids(self.peer.warm_up_runs), str(TOOL_CALLS), AT_ONCE // 5)
            self._warm = True

    async def runs(
        self,
        ids: list[str],
        turns: int,
        at_once: int = 1,
        seconds: float | None = None,
        streamed: bool = False,
    ) -> list[float]:
        """The seconds that each run took, once the answers and the number of calls are checked.

        No run begins after `seconds`.
        """
        prompt, answer = str(turns), answer_after(turns)
        if streamed:
            prompt, answer = STREAMED + prompt, WORD * WORDS + answer
        before = await self.calls()
        took = _checked(await self._batch(ids, prompt, at_once, seconds), answer)
        await self.expect_calls(before, model=len(took) * (turns + 1), tool=len(took) * turns)
        return took

    async def answers(self, count: int, prompt: str, answer: str) -> None:
        """Make that many runs at once, and check that each gives the answer."""
        _checked(await self._batch(new_ids(count), prompt, count), answer)

    async def collect(self, ids: list[str], turns: int) -> None:
        _checked(await self._batch(ids, None, len(ids)), answer_after(turns))

    async def calls(self) -> dict[str, int]:
        async with self.http.get(f"{self.stage.model_url}/health") as reply:
            return dict(await reply.json())

    async def expect_calls(self, before: dict[str, int], **wanted: int) -> None:
        now = await self.calls()
        expect("Calls", {kind: now.get(kind, 0) - before.get(kind, 0) for kind in wanted}, wanted)

    def cpu_seconds(self) -> float:
        """The client's and the server's."""
        pids = [self._client.pid]
        if self.server:
            pids += [self.server.pid, self.server.database_pid]
        return sum(Process("", pid).family_cpu_seconds() for pid in pids if pid)

    def stored_bytes(self) -> int:
        if self.server and self.server.stored_bytes:
            return self.server.stored_bytes()
        return sum(sqlite_bytes(str(file)) for file in Path(self.stage.folder).glob("*.db"))

    async def kill(self) -> None:
        """SIGKILL for the process that runs the agent. A server that only keeps state stays up."""
        if self.peer.agent_in_server:
            os.kill(self.server.pid, signal.SIGKILL)
            await self.stop()
        else:
            await self._stop_client()

    async def stop(self) -> None:
        await self._stop_client()
        await self._servers.aclose()
        self.server = None

    async def _stop_client(self) -> None:
        if self._client:
            with suppress(ProcessLookupError):
                self._client.kill()
            await self._client.wait()
        self._client, self._warm = None, False

    async def _batch(
        self, ids: list[str], prompt: str | None, at_once: int, seconds: float | None = None
    ) -> Any:
        return await self._ask(
            {"ids": ids, "prompt": prompt, "at_once": at_once, "seconds": seconds}
        )

    async def _ask(self, request: object) -> Any:
        self._client.stdin.write(json.dumps(request).encode() + b"\n")
        return await self._answer()

    async def _answer(self) -> Any:
        if not (line := await self._client.stdout.readline()):
            raise WrongResultError("The client's process ended")
        return json.loads(line)


def _checked(outcomes: list[tuple[str, float]], answer: str) -> list[float]:
    if wrong := [text for text, _ in outcomes if text != answer]:
        raise WrongResultError(f"{len(wrong)} of {len(outcomes)} runs went wrong: {wrong[0]}")
    return [seconds for _, seconds in outcomes]


@asynccontextmanager
async def trial_of(peer: Peer, seconds: float = SAMPLE_SECONDS) -> AsyncIterator[Trial]:
    """With a new model and an empty folder. The peer is not yet launched."""
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="tenuto-bench-"))
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        await stack.enter_async_context(http)
        model = await stack.enter_async_context(serving(http, ["bench.model"], {}))
        trial = Trial(peer, Stage(folder, model.url, options=peer.options), http, seconds)
        stack.push_async_callback(trial.stop)
        yield trial
