"""An agent's run, and the chat, over plain HTTP."""

import html
import re

from tests.support.agents import Held, config, ended, http, human, last_said, run, start
from tests.support.mock import calls, failure
from tests.support.pauses import answer, next_pause

MARKUP = "<img src=x onerror=alert(1)>"


async def visit(server, path, form=None, status=200):
    method = "GET" if form is None else "POST"
    async with server.http.request(method, server.url + path, data=form) as response:
        page = await response.text()
        assert response.status == status, page
        return page


def shows(page, *pieces):
    """In this order."""
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
    assert re.search(".*".join(map(re.escape, pieces)), text), text


async def test_each_call_has_its_verdict_and_its_result(server, mock):
    mock.script(calls(*[("pay", {"amount": amount}) for amount in (70, 80, 90)]), "All **paid**")
    agent = config(http(mock, "pay", gated=True))
    id = await start(server, agent, budget={"maxTokens": 1000})
    pause = await next_pause(server, id)
    shows(await visit(server, f"/runs/{id}"), "amount: 70 Waiting")
    verdicts = {
        "call_1_0": {"approved": True},
        "call_1_1": {"approved": True, "args": {"amount": 20}},
        "call_1_2": {"approved": False, "reason": "Paid before"},
    }
    answered = (await answer(server, pause, verdicts=verdicts)).body
    await ended(server, id)

    page, who = await visit(server, f"/runs/{id}"), answered["answeredBy"]
    shows(page, "amount: 70", "Result", f"Approved by {who}", "amount: 20", '"amount": 80')
    shows(page, f"Edited and approved by {who}", "Not run", f"Rejected by {who}", "Paid before")
    shows(page, "20 in, 10 out", "30 of 1,000")
    assert page.count("<strong>paid</strong>") == 1
    assert "data-stream" not in page


async def test_markup_stays_text_wherever_it_comes_from(server, mock):
    mock.script(calls(("ask", {"question": MARKUP}), ("echo", {MARKUP: MARKUP})), MARKUP)
    agent = config(human(), http(mock, "echo"))
    id = await start(server, agent, prompt=MARKUP, context={"note": MARKUP})
    await next_pause(server, id)
    waiting = await visit(server, f"/runs/{id}")
    address = html.unescape(re.search(r'action="(/inbox[^"]+)"', waiting)[1])
    shows(
        await visit(server, address, {"button": "send", "response": MARKUP}), "Answered by console"
    )
    await ended(server, id)

    for page in (waiting, await visit(server, f"/runs/{id}")):
        assert "<img src=x" not in page
        shows(page, MARKUP, "ask", MARKUP, "echo", MARKUP)


async def test_a_team_links_to_its_members_and_back(server, mock):
    mock.script("A draft", "The final text")
    members = [config(name="writer"), config(name="editor")]
    id = (await run(server, config(agents=members, strategy="sequential")))["executionId"]

    page = await visit(server, f"/runs/{id}")
    shows(page, "writer", "A draft", "editor", "The final text", "with children", "20 in")
    child = await visit(server, re.search(r'href="([^"]+)">Open the run of writer', page)[1])
    assert f'href="/runs/{id}"' in child


async def test_a_signal_is_shown_before_and_after_the_model_sees_it(server, mock):
    mock.script(held := Held("Hello"), "Bonjour")
    id = await start(server, config())
    await held.reached.wait()

    page = await visit(server, f"/runs/{id}/signal", {"message": "In French"})
    shows(page, "Signal, not yet seen In French")
    assert f'data-speaker="{id}"' in page
    held.release()
    await ended(server, id)

    assert last_said(mock.requests[1]) == "In French"
    shows(await visit(server, f"/runs/{id}"), "Hello Signal In French Bonjour")
    shows(await visit(server, f"/runs/{id}/signal", {"message": "Late"}, 409), "takes no signal")


async def test_stop_terminate_and_export(server, mock):
    mock.brain = calls(("ask", {"question": "Sure?"}))
    for command, outcome in (
        ("stop", "Stopped by console"),
        ("terminate", "Terminated by console"),
    ):
        id = await start(server, config(human()))
        await next_pause(server, id)
        page = await visit(server, f"/runs/{id}/{command}", {})
        shows(page, "Unanswered", outcome)

    assert "tenutoRecording" in await visit(server, re.search(r'href="([^"]+)" download', page)[1])


async def test_an_answer_leads_back_only_to_the_console(server):
    for back in ("//elsewhere.invalid", "/runs/a%0Ab"):
        shows(await visit(server, f"/inbox/any/answer?back={back}", {}, 400), "back")


async def test_a_failed_run_says_why_and_can_be_retried(server, mock):
    mock.script(failure(401, "The key is wrong"), '{"sum": 3}')
    id = (await run(server, config()))["executionId"]
    shows(await visit(server, f"/runs/{id}"), "Retry", "Failed", "The key is wrong")
    await visit(server, f"/runs/{id}/retry", {})
    await ended(server, id)
    assert '{\n  "sum": 3\n}' in html.unescape(await visit(server, f"/runs/{id}"))


async def test_a_workers_verdict_on_a_draft_is_on_the_run_and_not_in_the_chat(server, mock):
    guardrail = {"name": "tact", "guardrailType": "custom", "taskName": "check_tact"}
    await server.post("/agent/deploy", {"agentConfig": config(guardrails=[guardrail])})
    mock.script("A rude draft")
    request = {"name": "helper", "prompt": "Go", "sessionId": "one"}
    id = (await server.post("/agent/start", request))["executionId"]
    await server.poll("check_tact")

    shows(await visit(server, f"/runs/{id}"), "A rude draft", "check_tact", "In progress")
    assert "rude" not in await visit(server, "/agents/helper/chat?session=one")


async def test_a_chat_is_one_conversation(server, mock):
    await server.post("/agent/deploy", {"agentConfig": config()})
    empty = await visit(server, "/agents/helper/chat")
    address = re.search(r'action="([^"]+session=[^"]+)"', empty)[1]

    for prompt, reply in (("I am Ada", "Hello Ada"), ("Who am I?", "You are Ada")):
        mock.script(held := Held(reply))
        page = await visit(server, address, {"prompt": prompt})
        assert "disabled>Send" in page
        held.release()
        await ended(server, re.search(r'data-stream="/api/agent/stream/([^?]+)', page)[1])

    conversation = ["I am Ada", "Hello Ada", "Who am I?"]
    assert [message["content"] for message in mock.requests[1]["messages"]][-3:] == conversation
    shows(await visit(server, address), *conversation, "You are Ada")
    shows(await visit(server, "/agents/helper/chat"), "No messages yet")
    shows(await visit(server, address, {"prompt": " "}, 400), "`prompt` is required")
    shows(await visit(server, "/agents/nobody/chat", status=404), "Agent not found: nobody")
