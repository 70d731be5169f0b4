"""What a server tells of its definitions, its environment and its own routes."""

import json
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Site

from tests.support.api import task
from tests.support.servers import Server


async def check_removal(one, other):
    versions = [{"name": "w", "version": n, "tasks": [task(f"t{n}")]} for n in (1, 2)]
    await one.call("PUT", "/metadata/workflow", versions)
    await one.post("/metadata/taskdefs", [{"name": "t1", "retryCount": 9}])
    assert [w["version"] for w in await other.get("/metadata/workflow/latest-versions")] == [2]
    assert [w["version"] for w in await other.get("/metadata/workflow/w/versions")] == [1, 2]
    running = await other.post("/workflow/w", {})
    for path in ("/metadata/workflow/w/2", "/metadata/taskdefs/t1"):
        assert [(await one.send("DELETE", path)).status for _ in range(2)] == [200, 404]
    await other.post("/workflow/w", {})
    assert (await other.poll("t1"))["taskDefinition"]["retryCount"] == 3
    await other.report(await other.poll("t2"))
    assert (await other.ended(running))["status"] == "COMPLETED"
    assert await other.get("/metadata/workflow/names") == ["w"]
    await one.call("DELETE", "/metadata/workflow/w/1")
    assert await other.get("/metadata/workflow/names-and-versions") == {}
    assert (await other.send("POST", "/workflow/w", {})).status == 404


async def test_a_deleted_definition_starts_nothing_and_its_runs_carry_on(server):
    await check_removal(server, server)


@pytest.mark.full
async def test_a_deletion_reaches_other_nodes_at_once(postgres_db):
    async with Server(postgres_db) as one, Server(postgres_db) as other:
        await check_removal(one, other)


async def test_variables_can_be_read_and_secrets_only_named(db):
    env = {"CONDUCTOR_ENV_REGION": "eu", "CONDUCTOR_SECRET_KEY": "hunter2", "HOME": "/home"}
    async with Server(db, env) as server:
        assert await server.get("/environment") == [{"name": "REGION", "value": "eu"}]
        assert [await server.get(f"/environment/{key}") for key in ("REGION", "HOME")] == ["eu", ""]
        assert await server.get("/secrets") == await server.post("/secrets") == ["KEY"]
        assert await server.get("/secrets/v2") == [{"name": "KEY"}]
        assert await server.get("/secrets/KEY/exists") is True
        refused = await server.send("GET", "/secrets/KEY")
        assert refused.status == 403
        assert (await server.send("GET", "/secrets/HOME")).status == 404
        await server.start([task("use", inputs={"key": "${workflow.secrets.KEY}"})])
        await server.poll("use")
        pages = [await server.get(f"/tasks/search{form}") for form in ("", "-v2")]
        assert [page["totalHits"] for page in pages] == [1, 1]
        assert "hunter2" not in str([refused.body, pages])
        assert (await server.get("/tasks/search", freeText="hunter"))["totalHits"] == 0


async def test_openapi_describes_the_routes_and_its_page_stands_alone(db):
    async with Server(db, a2a=True) as server:
        async with server.http.get(f"{server.url}/api-docs") as reply:
            document = await reply.json()
        async with server.http.get(f"{server.url}/api-docs/ui") as reply:
            page = await reply.text()
    paths, schemas = document["paths"], document["components"]["schemas"]
    assert "text/plain" in paths["/api/workflow"]["post"]["responses"]["200"]["content"]
    assert "idempotencyKey" in schemas["StartWorkflowRequest"]["properties"]
    assert set(re.findall(r'"#/components/schemas/(.*?)"', json.dumps(document))) <= schemas.keys()
    for path, methods in paths.items():
        assert f"<code>{path}</code>" in page
        for operation in methods.values():
            declared = {each["name"] for each in operation["parameters"] if each["in"] == "path"}
            assert declared == set(re.findall(r"{(\w+)}", path)), path
    assert "/api/a2a/{kind}/{name}" in paths
    assert not re.search(r"<script|<link|src=|href=\"http", page)


async def test_a_card_is_looked_up_under_the_egress_rules(server, tmp_path):
    async def card(request):
        return web.json_response({"name": request.headers["X-Name"], "url": str(request.url)})

    agent = web.Application()
    agent.router.add_get("/.well-known/agent-card.json", card)
    async with Site(agent) as site, Server(tmp_path / "b.db", public_egress_only=True) as guarded:
        request = {"agentUrl": str(site.make_url("/")), "headers": {"X-Name": "Echo"}}
        assert (await server.post("/a2a/agent-card", request))["agentCard"]["name"] == "Echo"
        assert (await guarded.send("POST", "/a2a/agent-card", request)).status == 400
