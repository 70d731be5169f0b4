import pytest

from tests.support.agents import Held, config, ended, http, results, start
from tests.support.api import task
from tests.support.mock import calls
from tests.support.pauses import Receiver, answer, due, next_pause
from tests.support.servers import ServerProcess

pytestmark = pytest.mark.full


async def test_the_fallback_runs_once_after_a_kill_and_a_late_answer_is_refused(any_db, mock):
    mock.script(calls(("refund", {"amount": 5})), "I have opened a ticket instead")
    agent = config(due(http(mock, "refund", gated=True), 3, default=False))
    async with ServerProcess(any_db, mock.env) as server:
        id = await start(server, agent)
        pause = await next_pause(server, id)
        await server.restart()
        assert (await ended(server, id))["output"]["result"] == "I have opened a ticket instead"
        late = await answer(server, pause, verdicts={pause["calls"][0]["id"]: {"approved": True}})
    assert late.status == 409 and not mock.tool_calls
    assert len(mock.requests) == 2 and "Nobody answered" in str(results(mock.requests[1]))


async def test_an_announcement_that_a_kill_cuts_short_is_made_again(any_db, mock):
    receiver = Receiver(mock, Held({}))
    async with ServerProcess(any_db, receiver.env) as server:
        pause = await next_pause(server, await server.start([task("review", "HUMAN")]))
        await receiver.heard(1)
        await server.restart()
        first, second = await receiver.heard(2)
    assert first == second and first[0] == pause["id"]
