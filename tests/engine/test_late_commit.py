"""PostgreSQL may finish a commit after the node that sent it has lost the connection."""

import pytest

from tenuto.engine import cluster
from tenuto.model.errors import UnavailableError
from tests.support.agents import config, ended, start
from tests.support.api import eventually
from tests.support.servers import Server

pytestmark = pytest.mark.full


async def test_a_claim_that_lands_after_its_node_gave_up_is_still_worked_on(
    postgres_db, mock, monkeypatch
):
    monkeypatch.setattr(cluster, "_AUDIT_SECONDS", 0.2)
    mock.script("Done")
    async with Server(postgres_db, mock.env) as node:
        engine, on_its_way = node.app.engine, []

        async def lose_the_connection(batch):
            on_its_way.extend(batch)
            raise UnavailableError("The connection was lost")

        with monkeypatch.context() as outage:
            outage.setattr(engine.store, "commit", lose_the_connection)
            with pytest.raises(AssertionError, match="connection was lost"):
                await start(node, config())
        await eventually(lambda: not engine._doubted)

        assert await engine.store.commit(on_its_way) == set()
        await eventually(lambda: mock.requests)  # before any read, which would load the run
        assert (await ended(node, on_its_way[0].execution.id))["status"] == "COMPLETED"
    assert len(mock.requests) == 1
