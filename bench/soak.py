"""Steady work, kills and retention, on both databases: `python -m bench.soak [MINUTES]`.

It passes if every accepted run gives the right answer, and memory and the database level off.
"""

import asyncio
import statistics
import sys
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import aiohttp

from bench.model import answer_after
from bench.rig import Process, Rig, serving, sqlite_bytes
from tests.support.postgres import Cluster
from tests.support.servers import ServerProcess

RUNS_PER_SECOND = 2
TURNS = 3
RETAIN = "30s"
KILLS = 5  # all in the first half: a process must live long for a leak to show
RUNS_PER_KILL = 5
SAMPLES = 30
PATIENCE_SECONDS = 60
MOST_GROWTH = 1.1


@dataclass
class Soak:
    name: str
    server: ServerProcess
    db: str
    cluster: Cluster | None
    outcomes: list[str] = field(default_factory=list)
    memory: list[float] = field(default_factory=list)
    size: list[float] = field(default_factory=list)

    async def run(self, seconds: float) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._kill_then_measure(seconds, group))
            for _ in range(int(seconds * RUNS_PER_SECOND)):
                group.create_task(self._follow())
                await asyncio.sleep(1 / RUNS_PER_SECOND)

    async def report(self) -> bool:
        counts = {kind: self.outcomes.count(kind) for kind in ("right", "wrong", "lost", "stuck")}
        running = await self._send("GET", "/workflow/search?query=status=RUNNING")
        counts["left running"] = running["totalHits"]
        passed = counts["right"] == len(self.outcomes) and not counts["left running"]
        figures = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        print(f"{self.name}: {len(self.outcomes)} runs, {KILLS} kills: {figures}")
        for what, samples in (("memory", self.memory), ("database", self.size)):
            third = len(samples) // 3  # the first is for warming up after the last kill
            before, after = map(statistics.median, (samples[third:-third], samples[-third:]))
            passed &= after <= before * MOST_GROWTH
            print(f"  {what}: {before:.1f} MB, then {after:.1f} MB ({after / before - 1:+.1%})")
        print(f"  {'PASS' if passed else 'FAIL'}")
        return passed

    async def _start(self) -> str:
        """With a key, since a start that a kill cuts off is sent again."""
        request = {"name": "bench", "input": {"turns": str(TURNS)}, "idempotencyKey": str(uuid4())}
        request["idempotencyStrategy"] = "RETURN_EXISTING"
        return str(await self._send("POST", "/workflow", request))

    async def _follow(self, run_id: str = "") -> None:
        """That run, or else a new one."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                self.outcomes.append(await self._outcome(run_id or await self._start()))
        except TimeoutError:
            self.outcomes.append("stuck")

    async def _outcome(self, run_id: str) -> str:
        path = f"/workflow/{run_id}/status"
        while run := await self._send("GET", f"{path}?includeOutput=true"):
            if run["status"] != "RUNNING":
                return "right" if run["output"].get("text") == answer_after(TURNS) else "wrong"
            await asyncio.sleep(0.5)
        return "lost"

    async def _send(self, method: str, path: str, body: object = None) -> Any:
        """Tries until the server is back. None means 404."""
        while True:
            with suppress(aiohttp.ClientError):
                reply = await self.server.send(method, path, body)
                if reply.status != 503:
                    return None if reply.status == 404 else reply.body
            await asyncio.sleep(0.5)

    async def _kill_then_measure(self, seconds: float, group: asyncio.TaskGroup) -> None:
        began = time.monotonic()
        for kill in range(1, KILLS + 1):
            await asyncio.sleep(began + seconds / 2 * kill / (KILLS + 1) - time.monotonic())
            in_flight = await asyncio.gather(*(self._start() for _ in range(RUNS_PER_KILL)))
            await self.server.restart()
            for run_id in in_flight:
                group.create_task(self._follow(run_id))
        for sample in range(1, SAMPLES + 1):
            await asyncio.sleep(began + seconds / 2 * (1 + sample / SAMPLES) - time.monotonic())
            self.memory.append(Process(self.server.url, self.server.process.pid).megabytes())
            self.size.append(await asyncio.to_thread(self._stored_bytes) / 1e6)

    def _stored_bytes(self) -> int:
        if self.cluster:
            return int(self.cluster.sql(self.db, "SELECT pg_database_size(current_database())"))
        return sqlite_bytes(self.db)


async def main(minutes: float) -> bool:
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(aiohttp.ClientSession())
        model = await stack.enter_async_context(serving(http, ["bench.model"], {}))
        provider = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "bench"}
        file = f"{stack.enter_context(TemporaryDirectory())}/soak.db"
        cluster = stack.enter_context(Cluster())
        soaks = []
        for name, db, host in (
            ("SQLite", file, None),
            ("PostgreSQL", cluster.fresh_database(), cluster),
        ):
            server = ServerProcess(db, provider, ["--retain", RETAIN])
            await stack.enter_async_context(server)
            await Rig(http, Process(server.url, server.process.pid), model, db).deploy("http")
            soaks.append(Soak(name, server, db, host))
        await asyncio.gather(*(soak.run(minutes * 60) for soak in soaks))
        return all([await soak.report() for soak in soaks])


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main(float(sys.argv[1]) if sys.argv[1:] else 20)) else 1)
