"""An agent's stop conditions, while nodes fail."""

from tests.simulation.weather import CRASHES
from tests.support.agents import config, http, start
from tests.support.mock import calls


async def test_a_crash_skips_no_check_of_the_token_limit(simulate, mock):
    mock.script(*[calls(("web", {}))] * 100)
    mock.tools["web"] = lambda _: {}
    agent = config(http(mock, "web"), termination={"type": "token_usage", "maxTotalTokens": 45})
    async with simulate(CRASHES) as sim:
        id = await start(sim, agent, idempotencyKey="once")
        workflow = await sim.ended(id)
        assert workflow["output"]["finishReason"] == "STOP_CONDITION"
        assert (await sim.stored(id)).execution.agent.turn == 3
