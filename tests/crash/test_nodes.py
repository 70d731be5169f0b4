"""Three real nodes on PostgreSQL, each fault in turn. TRIAL_SCALE multiplies the runs in flight.

Every run takes one turn per fault. The model holds its answers at a gate before each turn and lets
them go over a few seconds. The fault strikes meanwhile, so it catches calls and commits in flight.
"""

import asyncio
import itertools
import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial

import aiohttp
import pytest

from tests.support.agents import all_events, config, http
from tests.support.api import eventually, task
from tests.support.mock import calls
from tests.support.servers import ServerProcess

RUNS = max(round(1000 * float(os.environ.get("TRIAL_SCALE", "1"))), 30)
FOLLOWED_LIVE = 100
TURNS = 5
OPENING_SECONDS = 4
PATIENCE_SECONDS = 90


class GatedModel:
    """Knows its callers apart by their keys: each boot of a node has its own."""

    def __init__(self, mock):
        self._mock, self._chance = mock, random.Random(1)
        self.gates = [asyncio.Event() for _ in range(TURNS + 1)]
        self.asked = [defaultdict(list) for _ in self.gates]  # by turn, job: [(caller, time)]
        self.keys = defaultdict(set)
        self._held = defaultdict(list)
        mock.brain = self._think
        mock.tools["note"] = lambda _: {}

    def answer_stale(self, caller):
        """Give a telltale answer to each call that is held for `caller`, and count them."""
        held = [answer for answer in self._held[caller] if not answer.done()]
        for answer in held:
            answer.set_result(calls(("note", {"stale": True})))
        return len(held)

    def open_gate(self, turn):
        self.gates[turn].set()
        for answer in itertools.chain(*self._held.values()):
            if not answer.done():
                answer.set_result(None)
        self._held.clear()

    async def _think(self, body):
        headers = self._mock.request_headers[-1]
        caller = headers["Authorization"].removeprefix("Bearer ")
        job = next(m["content"] for m in body["messages"] if m["role"] == "user")
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        self.asked[turn][job].append((caller, time.monotonic()))
        self.keys[job, turn].add(headers["Idempotency-Key"])
        if not self.gates[turn].is_set():
            self._held[caller].append(answer := asyncio.get_running_loop().create_future())
            if stale := await answer:
                return stale
            await asyncio.sleep(self._chance.uniform(0, OPENING_SECONDS))
        return f"{job} is done" if turn == TURNS else calls(("note", {"turn": turn}))


class Trial:
    def __init__(self, nodes, cluster, model):
        self.nodes, self.cluster, self.model = nodes, cluster, model
        self.takeovers, self.notes, self.reconnections = [], [], 0

    async def kill(self, node, turn):
        victim, struck = caller_of(node), time.monotonic()
        await node.halt()
        node.env["OPENAI_API_KEY"] += "-again"
        await node.boot()
        await self._see_work_move("SIGKILL", victim, turn, struck)

    async def freeze(self, turn):
        """The thawed node finds answers to calls whose new holders are still waiting for theirs."""
        load = Counter(made[-1][0] for made in self.model.asked[turn].values())
        node = max(self.nodes, key=lambda node: load[caller_of(node)])
        node.process.send_signal(signal.SIGSTOP)
        await self._see_work_move("SIGSTOP", caller_of(node), turn, time.monotonic())
        stale = self.model.answer_stale(caller_of(node))
        assert stale, "the frozen node had no call in flight"
        node.process.send_signal(signal.SIGCONT)
        # Whatever it does with them is done by the time that it has taken a new run to its end.
        id = await insist(lambda: node.start([task("check", "HUMAN")]))
        await insist(lambda: node.post(f"/tasks/{id}/check/COMPLETED", {}))
        assert (await node.ended(id))["status"] == "COMPLETED"
        self.notes.append(f"SIGCONT: {stale} stale answers were waiting for the node")

    async def crash_database(self, turn):
        struck = time.monotonic()
        await asyncio.to_thread(self.cluster.stop, "immediate")
        under_way = RUNS - len(self.model.asked[turn])
        await asyncio.to_thread(self.cluster.start)
        away = time.monotonic() - struck
        await eventually(lambda: len(self.model.asked[turn]) == RUNS, PATIENCE_SECONDS)
        self.notes.append(
            f"PostgreSQL crashed with {under_way} turns under way and was back in {away:.1f} s; "
            f"every run had moved on after {time.monotonic() - struck:.1f} s"
        )

    async def follow(self, id, first_node):
        """As a client behind a load balancer would: on any break, resume on the next node."""
        events, numbers = [], itertools.count(first_node)
        while True:
            node, after = self.nodes[next(numbers) % 3], events[-1]["id"] if events else None
            with suppress(aiohttp.ClientError, AssertionError):  # the latter is a 503
                async with aclosing(node.events(id, after)) as stream:
                    async for event in stream:
                        events.append(event)
                return events
            self.reconnections += 1
            await asyncio.sleep(0.2)

    async def _see_work_move(self, fault, victim, turn, struck):
        asked = self.model.asked[turn]

        def elsewhere(job):
            return [at for caller, at in asked[job] if caller != victim]

        await eventually(lambda: len(asked) == RUNS, PATIENCE_SECONDS)
        caught = [job for job, made in asked.items() if made[0][0] == victim]
        await eventually(lambda: all(map(elsewhere, caught)), PATIENCE_SECONDS)
        moved = [elsewhere(job)[0] for job in caught]
        # And the calls of the turn before, whose answers the victim had yet to commit.
        for made in self.model.asked[turn - 1].values():
            moved += [at for (last, _), (_, at) in itertools.pairwise(made) if last == victim]
        waits = sorted(at - struck for at in moved if at > struck)
        if waits:
            self.takeovers.append(waits[-1])
            self.notes.append(
                f"{fault}: {len(waits)} calls moved after {waits[0]:.1f} to {waits[-1]:.1f} s"
            )


def caller_of(node):
    return node.env["OPENAI_API_KEY"]


async def insist(request):
    """A node may answer 503 until it has its lease again."""

    async def attempt():
        with suppress(AssertionError):
            return await request()

    return await eventually(attempt, PATIENCE_SECONDS)


@pytest.mark.long
@pytest.mark.timeout(600)
async def test_every_run_finishes_through_kills_a_freeze_and_a_database_crash(
    cluster, postgres_db, mock
):
    model, began = GatedModel(mock), time.monotonic()
    jobs = [f"job-{number}" for number in range(RUNS)]
    async with AsyncExitStack() as stack:
        nodes = [
            await stack.enter_async_context(
                ServerProcess(postgres_db, mock.env | {"OPENAI_API_KEY": f"sk-node-{number}"})
            )
            for number in range(3)
        ]
        trial = Trial(nodes, cluster, model)
        await nodes[0].post("/agent/deploy", {"agentConfig": config(http(mock, "note"))})
        started = await asyncio.gather(
            *(
                node.post("/agent/start", {"name": "helper", "prompt": job})
                for job, node in zip(jobs, itertools.cycle(nodes))
            )
        )
        ids = [run["executionId"] for run in started]
        await eventually(lambda: len(model.asked[0]) == RUNS, PATIENCE_SECONDS)

        async with asyncio.TaskGroup() as readers:
            live = {
                id: readers.create_task(trial.follow(id, number + 1))
                for number, id in enumerate(ids[:FOLLOWED_LIVE])
            }
            kills = [partial(trial.kill, node) for node in nodes]
            for turn, fault in enumerate([*kills, trial.freeze, trial.crash_database], 1):
                model.open_gate(turn - 1)
                await eventually(
                    lambda turn=turn: len(model.asked[turn]) >= RUNS // 3, PATIENCE_SECONDS
                )
                await fault(turn)
            model.open_gate(TURNS)
        streams = [await all_events(node, id) for id, node in zip(ids, itertools.cycle(nodes))]

    repeats = sum(len(made) - 1 for asked in model.asked for made in asked.values())
    print(
        f"\n{RUNS} runs on three nodes, in {time.monotonic() - began:.0f} s",
        *trial.notes,
        f"{repeats} of {len(model.keys)} model calls were repeated",
        f"{len(live)} streams were followed live, through {trial.reconnections} reconnections",
        sep="\n",
    )
    expected = ["thinking", "tool_call", "tool_result"] * TURNS + ["thinking", "done"]
    for job, events in zip(jobs, streams, strict=True):
        assert [(e["id"], e["type"]) for e in events] == list(enumerate(expected, 1))
        assert [e["args"] for e in events[1:-1:3]] == [{"turn": turn} for turn in range(TURNS)]
        assert events[-1]["output"]["result"] == f"{job} is done"
    assert [reader.result() for reader in live.values()] == streams[: len(live)]
    assert trial.reconnections
    assert not any("stale" in call["body"] for call in mock.tool_calls)
    assert all(len(used) == 1 for used in model.keys.values())
    assert max(trial.takeovers) < 10
