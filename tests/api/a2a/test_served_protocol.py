"""Cards, versions, and what a served endpoint refuses."""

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
    async with Server(db, {"TENUTO_A2A_PUBLIC_URL": "https://shop.example/"}, a2a=True) as server:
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
