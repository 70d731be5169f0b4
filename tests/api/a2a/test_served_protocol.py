"""Cards, versions, and what a served endpoint refuses."""

import json

from tenuto.clients.a2a import replies
from tenuto.model.a2a import standard_base64
from tests.support.agents import config
from tests.support.servers import Server


async def test_one_cacheable_card_serves_both_versions(served):
    [listed] = await served.get("/a2a/workflow")
    assert listed["url"] == f"{served.url}/api/a2a/workflow/order"
    path = listed["agentCard"].removeprefix(f"{served.url}/api")
    reply = await served.send("GET", path)
    card = reply.body
    assert (card["url"], card["skills"][0]["tags"]) == (listed["url"], ["shop"])
    assert [each["protocolVersion"] for each in card["supportedInterfaces"]] == ["1.0", "0.3"]
    assert card["capabilities"] == {"streaming": True, "pushNotifications": False}
    assert "max-age" in reply.headers["Cache-Control"]
    known = {"If-None-Match": reply.headers["ETag"]}
    assert (await served.send("GET", path, headers=known)).status == 304
    assert (await served.get("/a2a/agent/helper/.well-known/agent.json"))["name"] == "helper"
    assert (await served.send("GET", path.replace("order", "private"))).status == 404


async def test_cards_give_the_public_address_if_there_is_one(db):
    async with Server(db, {"TENUTO_PUBLIC_URL": "https://shop.example/"}, a2a=True) as server:
        await server.post("/agent/deploy", {"agentConfig": config()})
        card = await server.get("/a2a/agent/helper/.well-known/agent-card.json")
        assert card["url"] == "https://shop.example/api/a2a/agent/helper"


async def test_nothing_is_served_unless_asked_for(server, tmp_path):
    assert (await server.send("GET", "/a2a/workflow")).status == 404
    async with Server(tmp_path / "other.db", a2a=True, agents=False) as other:
        assert await other.get("/a2a/workflow") == []
        assert (await other.send("GET", "/a2a/agent")).status == 404


async def test_each_refusal_has_its_code_and_starts_nothing(agent):
    old_form = {"kind": "file", "file": {"bytes": "AA==", "mimeType": "audio/wav"}}
    file = {"raw": "AA==", "mediaType": "audio/wav"} if agent.v1 else old_form
    for fields, code in (
        ({"parts": []}, -32602),
        ({"parts": [{}]}, -32602),
        ({"parts": [{"data": [1]}]}, -32602),
        ({"messageId": ""}, -32602),
        ({"contextId": "\0"}, -32602),
        ({"role": "agent"}, -32602),
        ({"parts": [file]}, -32005),
        ({"parts": [{"text": "x", "mediaType": "image/png"}]}, -32005),
    ):
        assert await agent.code("send", message=agent.message(**fields)) == code, fields
    push = "taskPushNotificationConfig" if agent.v1 else "pushNotificationConfig"
    for wanted, code in (
        ({"acceptedOutputModes": ["image/png"]}, -32005),
        ({push: {"url": agent.server.url}}, -32003),
    ):
        assert await agent.code("send", message=agent.message(), configuration=wanted) == code
    assert await agent.code("push") == -32003
    assert await agent.code("extended") == (-32004 if agent.v1 else -32007)
    assert (await agent.result("list"))["totalSize"] == 0

    async def error(body=None, headers=(), **options):
        headers = agent.headers | {"Content-Type": "application/json"} | dict(headers)
        reply = await agent.server.post("/a2a/agent/helper/rpc", body, headers=headers, **options)
        return reply["error"]

    get = agent.request("get", {"id": "none"})
    assert (await error(data="{"))["code"] == -32700
    for broken in ([get], get | {"jsonrpc": "1.0"}, get | {"method": 1}, get | {"id": {}}):
        assert (await error(broken))["code"] == -32600
    as_text = await error(get, {"Content-Type": "text/plain"})
    assert as_text["code"] == (-32005 if agent.v1 else -32600)
    too_new = await error(get, {"A2A-Version": "2.0"})
    assert (too_new["code"], too_new["data"][0]["reason"]) == (-32009, "VERSION_NOT_SUPPORTED")
    mislabelled = await error(get, {"A2A-Version": "0.3.0" if agent.v1 else "1.0"})
    assert mislabelled["code"] == -32601
    assert "A2A-Version" in mislabelled["message"]


async def test_proto_names_a_missing_id_and_unicode_line_ends(agent, mock):
    async def post(request):
        del request["id"]
        return await agent.server.post("/a2a/agent/helper", request, headers=agent.headers)

    assert (await post(agent.request("get", {}) | {"method": "no"}))["error"]["code"] == -32601
    assert (await post(agent.request("send", "text")))["error"]["code"] == -32602

    answer = "a\u2028b\u2029c\x85d"
    mock.script(answer)
    message = agent.message(context_id="talk")
    message["message_id"] = message.pop("messageId")
    url, request = f"{agent.server.url}/api", agent.request("stream", {"message": message})
    http = agent.server.http
    async with http.post(f"{url}/a2a/agent/helper", json=request, headers=agent.headers) as reply:
        streams = [await reply.text()]
    [task] = (await post(agent.request("list", {"page_size": 1})))["result"]["tasks"]
    assert task["contextId"] == "talk"
    assert len((await agent.result("get", id=task["id"], history_length=1))["history"]) == 1
    assert (await agent.result("list", context_id="other"))["tasks"] == []
    async with http.get(f"{url}/agent/stream/{task['id']}") as reply:
        streams.append(await reply.text())
    for stream in streams:
        events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data:")]
        assert json.dumps(answer) in json.dumps(events)


def test_a_peer_may_use_proto_names_and_its_data_keeps_its_own():
    artifact = {"artifact_id": "a", "parts": [{"data": {"my_key": 1}}]}
    event = replies.event({"artifact_update": {"task_id": "t", "artifact": artifact}})
    assert (event["taskId"], event["artifact"]["artifactId"]) == ("t", "a")
    assert event["artifact"]["parts"][0]["data"] == {"my_key": 1}
    assert standard_base64("-_8") == "+/8="
