"""A run keeps the tools that it found, however often it is loaded again."""

from tests.simulation.weather import CRASHES
from tests.support import agents
from tests.support.mock import calls

API = {"openapi": "3.1.0", "paths": {"/tool/a": {"get": {}}, "/tool/b": {"get": {}}}}


async def test_every_turn_offers_the_tool_that_was_picked(simulate, mock):
    def think(request):
        if "tools" not in request:
            return '["get_tool_b"]'
        return "Done" if agents.results(request) else calls(("get_tool_b", {}))

    mock.brain = think
    mock.tools |= {"spec": lambda _: API, "b": lambda _: "from b"}
    settings = {"url": f"{mock.url}/tool/spec", "max_tools": 1}
    agent = agents.config({"name": "api_tools", "toolType": "api", "config": settings})
    async with simulate(CRASHES) as sim:

        async def play(n):
            id = await agents.start(sim, agent, idempotencyKey=f"job-{n}")
            return (await agents.ended(sim, id))["output"]["result"]

        assert list(await sim.each(8, play)) == ["Done"] * 8
    offers = [request["tools"] for request in mock.requests if "tools" in request]
    assert {tool["function"]["name"] for offer in offers for tool in offer} == {"get_tool_b"}
    told = [result for request in mock.requests for result in agents.results(request)]
    assert {result["response"]["body"] for result in told} == {"from b"}
