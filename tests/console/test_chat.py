"""What a chat shows of teams, questions and versions, and how it is stopped and found again."""

import asyncio
import html
import re

import pytest
from playwright.async_api import expect

from tests.console.test_agent_run import shows, visit
from tests.support.agents import Held, config, ended, human, start
from tests.support.api import task
from tests.support.browser import open_page
from tests.support.mock import calls, failure
from tests.support.pauses import next_pause

CHAT = "/agents/helper/chat?session=one"


async def deploy(server, *tools, **fields):
    await server.post("/agent/deploy", {"agentConfig": config(*tools, **fields)})


async def say(server, prompt="Go"):
    request = {"name": "helper", "prompt": prompt, "sessionId": "one"}
    return (await server.post("/agent/start", request))["executionId"]


def saying(text, name, arguments):
    turn = calls((name, arguments))
    turn.message["content"] = text
    return turn


def address(page, pattern):
    return html.unescape(re.search(rf'(?:href|action)="([^"]*{pattern}[^"]*)"', page)[1])


async def test_a_swarm_says_everything_once_and_keeps_the_users_answer(server, mock):
    await deploy(server, strategy="swarm", agents=[config(human(), name="clerk")])
    mock.script(
        saying("One moment", "helper_transfer_to_clerk", {"message": "Yours"}),
        saying("Let me check", "ask", {"question": "Which order?"}),
        *["It has shipped"] * 2,  # the member, then the team
    )

    id = await say(server, "Where is it?")
    await next_pause(server, id)
    form = {"button": "send", "response": "A-1042"}
    await visit(server, address(await visit(server, CHAT), "/answer"), form)
    await ended(server, id)

    page = await visit(server, CHAT)
    said = ["Where is it?", "One moment", "Let me check", "A-1042", "It has shipped"]
    shows(page, *said)
    assert [page.count(text) for text in said] == [1] * 5
    assert "Ended early" not in page


async def test_a_handoff_team_with_tools_answers_in_words(server, mock):
    await deploy(server, human(), strategy="handoff", agents=[config(name="clerk")])
    mock.script(calls(("helper_transfer_to_clerk", {})), "It is **paid**")
    await ended(server, await say(server))
    assert (await visit(server, CHAT)).count("<strong>paid</strong>") == 1


async def test_stop_in_a_chat_shows_the_member_as_stopped(server, mock):
    await deploy(server, strategy="sequential", agents=[config(human(), name="clerk")])
    mock.brain = calls(("ask", {"question": "Sure?"}))
    id = await say(server)
    await next_pause(server, id)
    await visit(server, address(await visit(server, CHAT), "/stop"), {})
    await ended(server, id)
    for path in (CHAT, f"/runs/{id}"):
        shows(page := await visit(server, path), "clerk", "Stopped", "Stopped by console")
        assert "badge completed" not in page
    listed = await visit(server, "/?children=true")
    assert listed.count("badge stopped") == 2 and "badge completed" not in listed


async def test_a_chat_keeps_to_its_version_and_is_found_again(server, mock):
    await deploy(server, instructions="Be brief")
    await deploy(server, instructions="Be <kind>")
    agent = await visit(server, "/agents/helper?version=1")
    chat = address(await visit(server, address(agent, "/chat")), "session=")
    mock.script(held := Held("Hi"))
    page = await visit(server, chat, {"prompt": "I am Ada"})
    held.release()
    await ended(server, (run := address(page, "/runs/")).removeprefix("/runs/"))

    assert "Be brief" in mock.requests[0]["messages"][0]["content"]
    for page in (await visit(server, run), await visit(server, "/agents/helper")):
        assert address(page, "session=") == chat
    diff = await visit(server, address(agent, "/diff"))
    assert re.search(r"<del.*Be brief.*</del>\s*<ins.*Be &lt;kind&gt;", diff)


async def test_a_workflows_versions_differ_only_in_what_was_changed(server):
    for version, name in enumerate(["pack", "ship"], 1):
        definition = {"name": "order", "version": version, "tasks": [task(name)]}
        await server.post("/metadata/workflow", definition)
    diff = await visit(server, address(await visit(server, "/workflows/order"), "/diff"))
    assert {"ship" in line for line in re.findall(r"<ins.*", diff)} == {True}
    shows(await visit(server, "/workflows/order/diff?old=1&new=1"), "No difference")


async def test_usage_and_budget_agree_on_failed_calls_and_a_fallback_is_named(server, mock):
    mock.script(failure(503, "Overloaded"), "Hello")
    agent = config(fallbackModels=["openai/spare"])
    id = await start(server, agent, budget={"maxModelCalls": 3})
    await ended(server, id)
    page = await visit(server, f"/runs/{id}")
    shows(page, "openai/test failed", "Model calls 2, 1 of them failed", "2 of 3", "fallback used")
    assert page.count("Hello") == 1


@pytest.mark.full
async def test_a_long_chat_follows_and_keeps_what_is_typed_during_a_send(server, mock):
    await deploy(server)
    mock.brain = "A line\n\n" * 6
    for number in range(50):
        await ended(server, await say(server, f"Message {number}"))
    typed = asyncio.Event()

    async def delayed(route):
        if route.request.method == "POST":
            await typed.wait()
        await route.continue_()

    async with open_page() as page:
        await page.route("**/chat?*", delayed)
        await page.goto(server.url + CHAT)
        box = page.get_by_label("Message", exact=True)
        await box.fill("First")
        for following in ("Second", "Third"):
            typed.clear()
            mock.script(held := Held("A line\n\n" * 20 + f"Before {following}"))
            await box.press("Enter")
            await page.keyboard.type(following)
            typed.set()
            await expect(box).to_have_value(following)
            held.release()
            await expect(page.locator(".answer").last).to_contain_text(f"Before {following}")
            await expect(box).to_be_in_viewport()
        await page.get_by_role("link", name="Earlier messages").click()
        await expect(page.locator(".prompt")).to_contain_text(["Message 0", "Message 1"])
