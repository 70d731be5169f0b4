"""Two scoped keys on one server: nothing of one reaches the other."""

import base64
import json
import re
from urllib.parse import urlencode

import pytest

from tenuto import Tenuto
from tenuto.app import listener
from tenuto.gate import need_of
from tenuto.model.errors import ForbiddenError, InvalidError, NotFoundError
from tenuto.model.roles import Need, Role
from tenuto.services.access.scopes import OPEN_ROUTES
from tests.support.agents import config, human
from tests.support.api import Api, agent_task, by_ref, eventually, task
from tests.support.mock import calls, texts
from tests.support.servers import Server

MARK = "only-for-a"
NOBODY = "00000000-0000-4000-8000-000000000000"
FILE = "data:text/plain;base64," + base64.b64encode(MARK.encode()).decode()
GIVEN = {name: f"${{workflow.input.{name}}}" for name in ("executionId", "idempotencyKey", "media")}
WORKFLOWS = {
    "waits": task("person", "HUMAN"),
    "calls": agent_task(name="helper", prompt="Go", **GIVEN) | {"retryCount": 0},
    "cancels": agent_task(**GIVEN) | {"type": "CANCEL_AGENT", "retryCount": 0},
}


@pytest.fixture
async def site(db, mock, monkeypatch):
    """`site.a` and `site.b` call with scoped keys, and `site` itself with an admin's."""
    built, build = [], listener.web_application
    monkeypatch.setattr(
        listener, "web_application", lambda *a, **k: built.append(build(*a, **k)) or built[-1]
    )
    mock.brain = lambda request: (
        calls(("ask", {"question": MARK})) if texts(request)[-1].startswith("Ask") else "Done"
    )
    async with Server(db, mock.env, a2a=True, mcp=True) as site:
        served = {"metadata": {"mcp.enabled": True}}
        await site.post("/agent/deploy", {"agentConfig": config(human()) | served})
        for name, only in WORKFLOWS.items():
            await site.post("/metadata/workflow", {"name": name, "tasks": [only]})
        site.routes, site.a, site.b = list(built[0].router.routes()), Api(site.url), Api(site.url)
        for name, api in {"admin": site, "a": site.a, "b": site.b}.items():
            role, labels = (Role.ADMIN, {}) if api is site else (Role.OPERATOR, {"team": name})
            api.secret = (await site.app.services.keys.create(name, role, labels=labels)).secret
            api.http.headers["Authorization"] = f"Bearer {api.secret}"
        async with site.a.http, site.b.http:
            yield site


async def run(api, prompt, **more):
    started = await api.post("/agent/start", {"name": "helper", "prompt": prompt} | more)
    await api.agent(started["executionId"])
    return started["executionId"]


async def flow(api, name, **given):
    return by_ref(await api.ended(await api.post(f"/workflow/{name}", given)))["agent"]


async def fetch(api, method, path, body=None, accept="text/html"):
    options = {"json": body, "headers": {"Accept": accept}, "allow_redirects": False}
    async with api.http.request(method, api.url + path, **options) as response:
        return response.status, await response.text()


async def rpc(api, path, method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    _, text = await fetch(api, "POST", path, body, "application/json, text/event-stream")
    return json.loads(re.findall(r"^(?:data: ?)?({.*})", text, re.MULTILINE)[-1])


@pytest.mark.full
async def test_no_route_or_page_shows_or_changes_another_scopes_runs(site):
    a, b = site.a, site.b
    done = await run(a, MARK, sessionId=MARK, media=[FILE])
    asking = await run(a, f"Ask {MARK}")
    waiting = await a.post("/workflow/waits?correlationId=c", {"text": MARK})
    before = [await a.get(f"/workflow/{id}") for id in (done, asking, waiting)]
    at = before[0]["tasks"][0]["referenceTaskName"]
    fork = (await a.post(f"/agent/{done}/fork", {"at": at}))["executionId"]
    await a.agent(fork)
    runs, [file] = [done, asking, waiting, fork], before[0]["input"]["media"]
    pauses = [pause["id"] for pause in (await a.get("/inbox"))["pauses"]]
    assert len(pauses) == 2
    before = [await a.get(f"/workflow/{id}") for id in runs]
    assert all(each["labels"] == {"team": "a"} for each in before)
    private = [*runs, *pauses, before[0]["tasks"][0]["taskId"], MARK, file]
    walked, shown_to_a = set(), set()

    for route in site.routes:
        method, template = route.method.replace("*", "GET"), route.resource.canonical
        name = f"{route.method} {template}"
        if method == "HEAD" or need_of(route.handler) is Need.NOTHING:
            continue
        walked.add(name)
        has_id = re.search("{(id|reference)}", template)
        for id in private if has_id else [""]:
            for query in _queries(template, method, runs):
                path = _filled(template, id, done[:8]) + query
                body = runs if "/bulk/" in path else ["c"] if "correlated" in path else {}
                body = None if method == "GET" else body
                status, text = await fetch(b, method, path, body)
                assert (status == 403) == (name not in OPEN_ROUTES), (name, status, text)
                assert status < 500, (name, text)
                sent = path + json.dumps(body)
                assert [each for each in private if each in text and each not in sent] == [], name
                assert MARK not in text or MARK in sent
                if has_id and name in OPEN_ROUTES:
                    missing = await fetch(b, method, path.replace(id, NOBODY), body)
                    assert status == missing[0] == 404, (name, text)
                if "/bulk/" in path and status == 200:
                    assert json.loads(text)["bulkSuccessfulResults"] == []
                if method == "GET" and name in OPEN_ROUTES and "stream" not in path:
                    status, text = await fetch(a, method, path)
                    if status == 200 and any(each in text for each in private):
                        shown_to_a.add(template)

    assert walked >= OPEN_ROUTES
    # The same requests do show the runs to their own key, so the walk could have found them.
    assert shown_to_a >= {
        *("/", "/inbox", "/runs/{id}", "/agents/{name}/chat", "/api/inbox", "/api/ids/{prefix}"),
        *("/api/workflow/search", "/api/workflow/search-by-tasks", "/api/tasks/search"),
        *("/api/agent/executions", "/api/agent/sessions", "/api/agent/sessions/{id}"),
        *("/api/media/{reference}", "/api/agent/{id}/forks", "/api/workflow/running/{name}"),
    }
    assert [await a.get(f"/workflow/{id}") for id in runs] == before
    assert [event async for event in a.events(done)][-1]["type"] == "done"
    async with b.http.get(f"{b.url}/inbox", headers={"Accept": "text/event-stream"}) as live:
        page = (await live.content.readline()).decode()
    assert "Inbox" in page
    assert MARK not in page


def _filled(template, id, prefix):
    name = "waits" if "workflow" in template else "helper"
    values = {"id": id, "reference": id, "prefix": prefix, "name": name, "kind": "agent"}
    values |= {"status": "COMPLETED", "correlationId": "c", "version": "9"}
    return re.sub(r"{(\w+)}", lambda match: values.get(match[1], "x"), template)


def _queries(template, method, runs):
    asked = {"label": "team=a", "executionId": runs[1], "run": runs[1], "session": MARK}
    narrowed = [f"?{urlencode([pair])}" for pair in asked.items()]
    return ["", *narrowed] if method == "GET" and "{id}" not in template else [""]


async def test_sessions_idempotency_keys_and_media_are_each_scopes_own(site, mock):
    a, b, same = site.a, site.b, {"sessionId": "s", "idempotencyKey": "k"}
    first = await run(a, MARK, media=[FILE], **same)
    assert await run(a, "Again", **same) == first
    for other in (b, site):
        assert await run(other, "Hello", **same) != first
        assert MARK not in json.dumps(mock.requests[-1])
    await b.call("DELETE", "/agent/sessions/s")
    await site.restart()
    a.url = b.url = site.url
    await run(a, "Go on", sessionId="s")
    assert MARK in json.dumps(mock.requests[-1])
    assert [each["sessionId"] for each in (await a.get("/agent/sessions"))["results"]] == ["s"]

    keyed = {"name": "waits", "idempotencyKey": "k", "idempotencyStrategy": "RETURN_EXISTING"}
    ids = [await api.post("/workflow", keyed) for api in (a, b, a)]
    assert ids[0] == ids[2] != ids[1]

    media = (await a.get(f"/workflow/{first}"))["input"]["media"]
    start = {"name": "helper", "prompt": "Read", "media": media}
    assert [(await api.send("POST", "/agent/start", start)).status for api in (a, b)] == [200, 400]
    assert (await flow(a, "calls", media=media))["status"] == "COMPLETED"
    assert "No file is stored" in (await flow(b, "calls", media=media))["reasonForIncompletion"]


async def test_a_task_cannot_resume_cancel_or_find_another_scopes_run(site):
    a, b = site.a, site.b
    asking = await run(a, "Ask", idempotencyKey="k")
    for name in ("calls", "cancels"):
        refused = await flow(b, name, executionId=asking)
        assert "No such execution" in refused["reasonForIncompletion"]
    own = (await flow(b, "calls", idempotencyKey="k"))["outputData"]["executionId"]
    assert (await b.get(f"/workflow/{own}"))["labels"] == {"team": "b"}
    workflow = await b.post("/workflow/waits", {})
    for_task = {"Tenuto-Owner": f"{workflow}/t"}  # as a worker that hosts the task would send
    answer = await site.send("POST", f"/agent/{asking}/respond", {"result": 1}, headers=for_task)
    assert answer.status == 404
    assert (await a.get(f"/agent/{asking}/status"))["isWaiting"]
    assert (await flow(a, "calls", executionId=asking))["status"] == "COMPLETED"


async def test_a_scoped_key_runs_definitions_only_as_deployed(site, monkeypatch):
    a, start = site.a, {"name": "helper", "prompt": "Go"}
    own = await run(a, "Go")
    for path, body, status in [
        ("/agent/start", {"agentConfig": config(), "prompt": "Go"}, 403),
        ("/agent/start", start | {"model": "openai/other"}, 403),
        ("/agent/start", start | {"budget": {"maxCost": 100}}, 403),
        ("/agent/start", start | {"labels": {"team": "b"}}, 400),
        ("/agent/deploy", {"agentConfig": config()}, 403),
        ("/workflow", {"workflowDef": {"name": "x", "tasks": []}}, 403),
        (f"/agent/{own}/fork", {"at": "x", "agentConfig": config()}, 403),
        (f"/workflow/{own}/rerun", {"taskInput": {}}, 403),
        ("/secrets", None, 403),
    ]:
        assert (await a.send("POST", path, body)).status == status, (path, body)
    for path in ("/metrics", "/api/tasks/poll/x", "/api/scheduler/schedules", "/queues"):
        assert (await fetch(a, "GET", path))[0] == 403
    with pytest.raises(InvalidError, match="cannot administer"):
        await site.app.services.keys.create("x", Role.ADMIN, labels={"team": "a"})

    monkeypatch.setenv("CONDUCTOR_AUTH_KEY", "b")
    monkeypatch.setenv("CONDUCTOR_AUTH_SECRET", site.b.secret)
    async with Tenuto(site.url) as client:
        id = await client.start("helper", {"prompt": "Ask"})
        [pause] = await eventually(client.inbox)
        await pause.answer("Yes")
        assert (await site.b.ended(id))["status"] == "COMPLETED"
        with pytest.raises(NotFoundError):
            await client.terminate(own)
        with pytest.raises(ForbiddenError):
            await client.deploy(config())


@pytest.mark.full
async def test_a2a_mcp_and_usage_keep_to_the_scope(site):
    a, b, path = site.a, site.b, "/api/a2a/agent/helper"

    async def send(api, text):
        parts = [{"kind": "text", "text": text}]
        message = {"role": "user", "messageId": "m", "contextId": "c", "parts": parts}
        id = (await rpc(api, path, "message/send", message=message))["result"]["id"]
        await api.agent(id)
        return id

    ours, theirs = await send(a, MARK), await send(b, "Hello")
    assert MARK not in json.dumps(await b.get(f"/agent/{theirs}/model-calls"))
    for method in ("tasks/get", "tasks/cancel", "tasks/resubscribe"):
        assert (await rpc(b, path, method, id=ours))["error"]["code"] == -32001
    listed = (await rpc(b, f"{path}?A2A-Version=1.0", "ListTasks"))["result"]["tasks"]
    assert [each["id"] for each in listed] == [theirs]

    await rpc(a, "/mcp", "tools/call", name="helper", arguments={"prompt": MARK})
    [id] = {each["executionId"] for each in (await a.get("/agent/executions"))["results"]} - {ours}
    for api, sees in ((a, True), (b, False)):
        got = await rpc(api, "/mcp", "tools/call", name="tenuto_result", arguments={"runId": id})
        assert got["result"].get("isError", False) != sees, got

    await a.agent(id)
    for api, teams in ((a, {"a": 2}), (b, {"b": 1}), (site, {"a": 2, "b": 1})):
        report = await api.get("/usage", groupBy="team")
        assert {group["value"]: group["modelCalls"] for group in report["groups"]} == teams
        assert report["total"]["modelCalls"] == sum(teams.values())
    assert (await b.get("/usage", label="team=a"))["total"]["modelCalls"] == 0
    for api, sees in ((a, True), (b, False)):
        assert ("helper" in (await fetch(api, "GET", "/usage?label=team=a"))[1]) == sees
