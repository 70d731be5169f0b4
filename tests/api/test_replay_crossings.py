"""Replay of MCP tools, plans, graphs, expired pauses and a start's own model."""

import json

from tenuto.model.mcp_servers import TASK_PREFIX
from tests.support.agents import config, ended, http, human, run, start
from tests.support.graphs import graph, router, working, writes
from tests.support.mcp_tools import mcp
from tests.support.mock import calls
from tests.support.pauses import due
from tests.support.plans import op, plan, planning, ref, step
from tests.support.recordings import exported, replay, replays_alike
from tests.support.teams import child


async def replays_on_its_config(server, agent, **request):
    id = (await run(server, agent, **request))["executionId"]
    assert (await replay(await exported(server, id), agent)).difference is None
    return await replays_alike(server, id)


async def test_a_starts_model_takes_the_place_of_a_stand_ins_too(server, mock):
    mock.script("Hello")
    await replays_on_its_config(server, config(), model="openai/other")
    assert [request["model"] for request in mock.requests] == ["other"]


async def test_an_mcp_server_is_not_asked_again(server, mock):
    seen = []
    mock.script(calls(("add", {"n": 1}), ("fail", {})), "Done")
    replayed = await replays_on_its_config(server, config(mcp(mock, "add", "fail", seen=seen)))
    assert replayed.requests == 5
    assert [method for method, _ in seen].count("tools/call") == 2


async def test_a_plan_replays_with_its_planner(server, mock):
    steps = step("a", op("look", n=1)), step("b", op("look", of=ref("a")), after=["a"])
    mock.script(json.dumps(plan(*steps)))
    agent = planning(http(mock, "look"), fallback=child("rescuer"))
    await replays_on_its_config(server, agent)
    assert (len(mock.requests), len(mock.tool_calls)) == (1, 2)


async def test_a_graph_takes_the_same_way(server):
    flow = graph("abc", "__start__ a", "b __end__", "c __end__", routers=[router("a", "b", "c")])
    async with working(
        server, a=writes(n=1), a_router=lambda **_: {"decision": "c"}, c=writes(n=2)
    ):
        assert (await replays_on_its_config(server, flow)).requests == 3


async def test_pauses_expire_as_they_did(server, mock):
    asks = [(name, {"question": "Which?"}) for name in ("size", "hue")]
    mock.script(calls(*asks), calls(("pay", {})), "Done")
    pay = due(http(mock, "pay", gated=True), default=True)
    agent = config(due(human("size"), default="medium"), due(human("hue")), pay)
    assert (await replays_on_its_config(server, agent)).requests == 7


async def test_a_named_mcp_server_and_its_image_come_from_the_file(server, mock):
    mock.script(calls(("draw", {})), "A square")
    agent = config({"name": "art", "toolType": "mcp", "config": {"server": "art"}})
    id = await start(server, agent)
    image = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAANSUhEUg=="}
    for output in ({"tools": [{"name": "draw"}]}, {"content": [image]}):
        await server.report(await server.poll(f"{TASK_PREFIX}art"), output=output)
    await ended(server, id)
    assert image["data"] in json.dumps(mock.requests[1])
    assert (await replays_alike(server, id)).requests == 4
    assert (await replay(await exported(server, id), agent)).difference is None
