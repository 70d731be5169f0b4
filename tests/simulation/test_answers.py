"""However often a run is loaded again, it sends back no more answers than it may."""

from tests.simulation.weather import CRASHES
from tests.support import agents


async def test_the_third_answer_that_misses_its_type_fails_the_run(simulate, mock):
    mock.brain = lambda: "Not JSON"
    agent = agents.config(outputType={"className": "Count"})
    async with simulate(CRASHES) as sim:

        async def play(n):
            id = await agents.start(sim, agent, idempotencyKey=f"job-{n}")
            return (await agents.ended(sim, id))["status"]

        assert list(await sim.each(4, play)) == ["FAILED"] * 4
    replies_seen = {
        sum(message["role"] == "assistant" for message in request["messages"])
        for request in mock.requests
    }
    assert replies_seen == {0, 1, 2}
