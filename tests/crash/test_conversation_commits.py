"""A conversation whose runs meet a crash on each side of each of their commits."""

import pytest

from tests.support.agents import config, run
from tests.support.crashes import crash_at_each_commit
from tests.support.faults import Faulty
from tests.support.mock import Mock
from tests.support.servers import Server


@pytest.mark.parametrize("lands", [False, True], ids=["before", "after"])
async def test_each_run_is_remembered_once(db, lands):
    faulty = Faulty()
    async with Mock() as mock, Server(db, mock.env, faulty.wrap) as server:
        mock.brain = lambda request: f"Heard {len(request['messages'])}"
        jobs = crash_at_each_commit(
            server,
            faulty,
            lands,
            lambda key: run(server, config(), sessionId="ann", idempotencyKey=key),
        )
        answers = [status["output"]["result"] async for status in jobs]

        runs = (await server.get("/agent/sessions/ann"))["runs"]
        remembered = [each["messages"][-1]["message"] for each in runs]
        assert len(answers) > 2
        assert remembered == answers == [f"Heard {2 * turn + 1}" for turn in range(len(answers))]
