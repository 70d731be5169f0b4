"""A busy node keeps its lease, and a hung one loses it. `test_nodes.py` freezes one."""

import time

import pytest

from tenuto.store.postgres import lease as postgres_lease
from tenuto.store.protocol import LEASE_SECONDS
from tests.support.agents import Held, config, ended, start
from tests.support.servers import Server, ServerProcess

pytestmark = pytest.mark.full


def compute_until(done):
    """Hold the event loop, and the interpreter too, as a slow step does."""
    deadline = time.monotonic() + 30
    while not done():
        assert time.monotonic() < deadline
        sum(number for number in range(1_000_000))


async def test_a_busy_loop_keeps_its_calls(postgres_db, mock):
    mock.script(held := Held("Done"), "Repeated")
    async with Server(postgres_db, mock.env) as busy, ServerProcess(postgres_db, mock.env) as other:
        id = await start(busy, config())
        await held.reached.wait()
        until = time.monotonic() + LEASE_SECONDS + 3
        compute_until(lambda: time.monotonic() > until)
        held.release()
        assert (await ended(other, id))["output"]["result"] == "Done"
    assert len(mock.requests) == 1


async def test_a_loop_that_is_stuck_for_good_loses_its_calls(
    cluster, postgres_db, mock, monkeypatch
):
    monkeypatch.setattr(postgres_lease, "LONGEST_STALL_SECONDS", 2.5)
    mock.script(held := Held("Too late"), "Taken over")
    async with Server(postgres_db, mock.env) as hung, ServerProcess(postgres_db, mock.env) as other:
        id = await start(hung, config())
        await held.reached.wait()
        holder = hung.app.engine.node.node
        compute_until(lambda: cluster.sql(postgres_db, "SELECT node FROM claims") != holder)
        assert (await ended(other, id))["output"]["result"] == "Taken over"
