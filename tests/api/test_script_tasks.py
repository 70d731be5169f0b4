"""INLINE, JSON_JQ_TRANSFORM and HTTP as tasks of a workflow."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Site

from tests.support.api import by_ref, task


def inline(ref, expression, **inputs):
    return task(ref, "INLINE", {"expression": expression, **inputs})


def jq(ref, query, **inputs):
    return task(ref, "JSON_JQ_TRANSFORM", {"queryExpression": query, **inputs})


async def test_scripts_read_their_inputs_and_never_evaluate_them(server):
    text = "${workflow.secrets.KEY}'); throw 1; //"
    tasks = [
        inline("js", "[$.text, $.n * 2]", text="${workflow.input.text}", n=21),
        jq("jq", ".pair[]", pair="${js.output.result}"),
        inline("pick", "n", evaluatorType="value-param", n=3),
        jq("none", "empty"),
    ]
    workflow = await server.ended(await server.start(tasks, {"text": text}))
    assert [done["outputData"] for done in workflow["tasks"]] == [
        {"result": [text, 42]},
        {"result": text, "resultList": [text, 42]},
        {"result": 3},
        {"result": None, "resultList": []},
    ]


@pytest.mark.parametrize(
    ("spec", "status", "reason"),
    [
        (inline("t", "$.a.b"), "FAILED_WITH_TERMINAL_ERROR", "TypeError"),
        (inline("t", "1", evaluatorType="python"), "FAILED_WITH_TERMINAL_ERROR", "'python'"),
        (inline("t", None), "FAILED_WITH_TERMINAL_ERROR", "`expression`"),
        (jq("t", ".queryExpression + 1"), "FAILED", "cannot be added"),
    ],
)
async def test_a_bad_script_fails_its_task(server, spec, status, reason):
    failed = by_ref(await server.ended(await server.start([spec])))["t"]
    assert failed["status"] == status
    assert reason in failed["outputData"]["error"]
    assert reason in failed["reasonForIncompletion"]


@pytest.mark.full
async def test_runaway_scripts_fail_alone_while_other_runs_finish(server):
    endless = [
        await server.start([spec]) for spec in (inline("t", "for (;;);"), jq("t", "def f: f; f"))
    ]
    healthy = await server.ended(await server.start([inline("t", "1 + 1")]))
    assert healthy["output"] == {"result": 2}
    assert [(await server.workflow(id))["status"] for id in endless] == ["RUNNING"] * 2
    greedy = await server.start([inline("t", "for (a = [];;) a.push(new Uint8Array(5e7))")])
    assert "out of memory" in (await server.ended(greedy))["reasonForIncompletion"]
    for id in endless:
        failed = by_ref(await server.ended(id))["t"]
        assert failed["status"] == "FAILED"
        assert "more than 4 seconds" in failed["reasonForIncompletion"]


@pytest.fixture
async def shop():
    async def order(request):
        site.orders.append(await request.json())
        return web.json_response({"number": len(site.orders)})

    routes = web.Application()
    routes.router.add_post("/orders", order)
    async with Site(routes) as site:
        site.orders = []
        site.request = {"uri": str(site.make_url("/orders")), "method": "POST", "body": {"n": 1}}
        yield site


async def test_http_gives_the_response(server, shop):
    id = await server.start([task("order", "HTTP", {"http_request": shop.request})])
    assert (await server.ended(id))["output"]["response"]["body"] == {"number": 1}


async def test_async_complete_waits_for_an_update_and_calls_once(server, shop):
    id = await server.start([task("order", "HTTP", shop.request, asyncComplete=True)])
    waiting = await server.task(id, "order", lambda task: task["outputData"])
    assert waiting["status"] == "IN_PROGRESS"
    await server.restart()
    await server.post(f"/tasks/{id}/order/IN_PROGRESS", {"packed": True})
    await server.post(f"/tasks/{id}/order/COMPLETED", {"sent": True})
    assert (await server.ended(id))["output"].keys() == {"response", "packed", "sent"}
    assert shop.orders == [{"n": 1}]
