"""The life of a served task, on the wire, in both versions."""

import asyncio

import aiohttp
import pytest

from tenuto.api.a2a import methods
from tests.support.agents import Held, last_said
from tests.support.mock import calls, failure


async def test_an_agent_asks_its_question_and_answers_with_text_then_data(agent, mock):
    mock.script(calls(("ask", {"question": "Who?"})), "Hello Ada")
    asked = await agent.send("Greet", contextId="chat")
    id, status = asked["id"], asked["status"]
    assert (status["state"], asked["contextId"]) == (agent.state("input-required"), "chat")
    assert status["message"]["parts"][0] == agent.part("text", "Who?")
    assert (await agent.server.get(f"/agent/{id}/status"))["sessionId"] == "chat"
    assert await agent.code("send", message=agent.message(taskId=id, contextId="other")) == -32602

    done = await agent.send("Ada", taskId=id)
    text, data = done["artifacts"][0]["parts"]
    assert (text, data["data"]["result"]) == (agent.part("text", "Hello Ada"), "Hello Ada")
    assert "Ada" in last_said(mock.requests[-1])
    assert [said["parts"][0]["text"] for said in done["history"]] == ["Greet", "Who?", "Ada"]
    assert (await agent.result("get", id=id, historyLength=1))["history"] == done["history"][-1:]
    assert ("history" in await agent.result("get", id=id, historyLength=0)) is not agent.v1
    too_late = await agent.code("send", message=agent.message(taskId=id))
    assert too_late == (-32004 if agent.v1 else -32602)


async def test_a_repeated_message_starts_one_task_and_answers_one_question(order, agent, mock):
    data = {"n": 2**60 + 1}
    tasks = await asyncio.gather(*(order.send("Tea", data, messageId="m") for _ in range(5)))
    [(id, _)] = {(task["id"], task["contextId"]) for task in tasks}
    assert tasks[0]["status"]["message"]["parts"][0]["text"] == "Which size?"
    assert await order.code("send", message=order.message(messageId="m", contextId="x")) == -32602
    for _ in range(2):
        again = await order.send("Large", taskId=id, messageId="answer")
        assert again["status"]["message"]["parts"][1]["data"]["taskRefName"] == "ok"
        await order.server.restart()
    done = await order.send("Yes", taskId=id)
    assert done["artifacts"][0]["parts"] == [
        order.part("text", "Large"),
        order.part("data", {"text": "Large"} | data),
    ]
    assert done["history"][0]["parts"] == order.message("Tea", data)["parts"]
    mock.script("Once")
    assert await agent.send(messageId="m") == await agent.send(messageId="m")
    assert len(mock.requests) == 1


async def test_cancel_while_working_waiting_and_finished(agent, order, mock, monkeypatch):
    monkeypatch.setattr(methods, "LONGEST_WAIT_SECONDS", 0.01)
    mock.script(held := Held("Late"))
    working = await agent.send()
    await held.reached.wait()
    assert working["status"]["state"] == agent.state("working")
    assert await agent.code("send", message=agent.message(taskId=working["id"])) == -32004
    for caller, task in ((agent, working), (order, await order.send())):
        canceled = await caller.result("cancel", id=task["id"])
        assert canceled["status"]["state"] == caller.state("canceled")
        assert await caller.code("cancel", id=task["id"]) == -32002
    held.release()


async def test_a_failure_says_why(agent, mock):
    mock.script(failure(401, "Wrong key"))
    status = (await agent.send())["status"]
    assert status["state"] == agent.state("failed")
    assert "Wrong key" in status["message"]["parts"][0]["text"]


async def test_a_stream_breaks_at_a_restart_and_a_subscription_finishes_it(agent, mock):
    first, second = Held("Abandoned"), Held("Done")
    mock.script(first, second)
    stream = agent.events("stream", message=agent.message())
    _, task = await anext(stream)
    await first.reached.wait()
    await agent.server.restart()
    with pytest.raises(aiohttp.ClientPayloadError):
        await anext(stream)
    first.release()

    stream = agent.events("subscribe", id=task["id"])
    assert (await anext(stream))[0] == "task"
    second.release()
    [(kind, result), (_, last)] = [event async for event in stream]
    assert (kind, result["artifact"]["parts"][0]["text"]) == ("artifact-update", "Done")
    assert last["status"]["state"] == agent.state("completed")
    assert last.get("final") == (None if agent.v1 else True)
    assert await agent.code("cancel", id=task["id"]) == -32002
    if agent.v1:
        assert await agent.code("subscribe", id=task["id"]) == -32004
    else:
        [(_, ended), (_, final)] = [e async for e in agent.events("subscribe", id=task["id"])]
        assert (ended["artifacts"], final) == ([result["artifact"]], last)


async def test_a_stream_closes_when_input_is_needed(agent, mock):
    mock.script(calls(("ask", {"question": "Who?"})))
    *_, (_, last) = [event async for event in agent.events("stream", message=agent.message())]
    assert last["status"]["message"]["parts"][0]["text"] == "Who?"


async def test_a_task_is_reachable_only_through_its_owner(order, agent):
    id = (await order.send(wait=False))["id"]
    not_by_a2a = await order.server.post("/workflow", {"name": "order"})
    for caller, other in ((agent, id), (order, not_by_a2a), (order, "none")):
        for method in ("get", "cancel", "subscribe"):
            assert await caller.code(method, id=other) == -32001
        assert await caller.code("send", message=caller.message(taskId=other)) == -32001
    assert await order.at("workflow/private").code("send", message=order.message()) == -32001
    assert [(await caller.result("list"))["totalSize"] for caller in (order, agent)] == [1, 0]


async def test_listing_filters_and_pages_from_the_latest_change(order):
    ids = [(await order.send(contextId=context))["id"] for context in "aab"]
    await order.result("cancel", id=ids[0])
    first = await order.result("list", pageSize=2)
    await order.send(contextId="newcomer")
    rest = await order.result("list", pageSize=2, pageToken=first["nextPageToken"])
    tasks = first["tasks"] + rest["tasks"]
    times = [task["status"]["timestamp"] for task in tasks]
    assert (sorted(task["id"] for task in tasks), rest["nextPageToken"]) == (sorted(ids), "")
    assert times == sorted(times, reverse=True)
    assert "artifacts" not in tasks[0]
    for state, id in (("canceled", ids[0]), ("input-required", ids[1])):
        found = await order.result("list", contextId="a", status=order.state(state))
        assert [task["id"] for task in found["tasks"]] == [id]
    assert (await order.result("list", statusTimestampAfter="2999-01-01T00:00:00Z"))["tasks"] == []
    for bad in ({"pageSize": 101}, {"pageToken": "x"}, {"status": "x"}, {"historyLength": -1}):
        assert await order.code("list", **bad) == -32602
