"""The console in a real browser. Any script error or breach of the page's policy fails a test."""

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support.api import task
from tests.support.browser import PHONE, open_page
from tests.support.live_text import Dictation
from tests.support.logins import lock, new_secret
from tests.support.mock import calls
from tests.support.pauses import next_pause, pauses_of
from tests.support.servers import ServerProcess

pytestmark = pytest.mark.full

REFUND = calls(("refund", {"order": "A-1042", "amount": 40}))
MARKUP = (
    '"></textarea></pre><script>window.ran = true</script>'
    '<img class="planted" src="x" onerror="window.ran = true">'
    '<a class="planted" href="javascript:window.ran = true">tag</a>\n\n'
    "[link](javascript:window.ran=true) ![image](/planted.png) **bold**"
)


@pytest.fixture
async def page():
    async with open_page() as page:
        yield page


async def deploy_clerk(server, mock):
    refund = {
        "name": "refund",
        "toolType": "http",
        "approvalRequired": True,
        "config": {"url": f"{mock.url}/tool/refund", "method": "POST"},
    }
    config = {"name": "clerk", "model": "openai/mock", "tools": [refund]}
    await server.post("/agent/deploy", {"agentConfig": config})


async def start_clerk(server, mock, prompt="Refund me"):
    await deploy_clerk(server, mock)
    return (await server.post("/agent/start", {"name": "clerk", "prompt": prompt}))["executionId"]


async def tab_to(page, target):
    await expect(target).to_be_visible()
    for _ in range(40):
        await page.keyboard.press("Tab")
        if await target.evaluate("element => element.matches(':focus-visible')"):
            return
    pytest.fail(f"The Tab key does not reach {target}")


async def assert_inert(page):
    await expect(page.locator("main")).to_contain_text("<script>window.ran = true</script>")
    planted = page.locator("main").locator(".planted, script, img, [href^='javascript:']")
    assert await planted.count() == 0
    assert await page.evaluate("() => window.ran") is None


async def test_a_run_is_started_watched_and_approved_across_a_crash(page, db, mock):
    reply = Dictation("I have refunded ")
    mock.script(REFUND, reply)
    async with ServerProcess(db, mock.env) as server:
        await deploy_clerk(server, mock)
        await page.goto(f"{server.url}/agents/clerk")
        await page.get_by_label("Prompt").fill("My teapot arrived broken")
        await page.get_by_role("button", name="Start").click()
        conversation = page.get_by_role("region", name="Conversation")
        await expect(page.locator("main > header")).to_contain_text("Needs an answer")

        inbox = await page.context.new_page()
        await inbox.set_viewport_size(PHONE["viewport"])
        await inbox.goto(f"{server.url}/inbox")
        await server.halt()
        await expect(page.get_by_text("Reconnecting")).to_be_visible()
        await server.boot()
        await inbox.get_by_role("button", name="Approve").click()
        await expect(inbox.get_by_text("Nothing waits for you")).to_be_visible()

        await expect(conversation).to_contain_text("I have refunded")
        await expect(page.get_by_text("Reconnecting")).to_be_hidden()
        reply.say("**40 euros**.")
        reply.end()
        await expect(conversation.locator("strong")).to_have_text("40 euros")
        await expect(conversation.get_by_text("I have refunded")).to_have_count(1)
        await expect(page.locator("main > header")).to_contain_text("Completed")
    assert [call["body"] for call in mock.tool_calls] == [{"order": "A-1042", "amount": 40}]


async def test_markup_from_users_models_and_tools_stays_text(page, server, mock):
    reply = Dictation(MARKUP)
    mock.script(calls(("refund", {"order": MARKUP})), reply)
    id = await start_clerk(server, mock, prompt=MARKUP)
    await page.goto(f"{server.url}/inbox")
    await assert_inert(page)
    await page.get_by_role("button", name="Approve").click()
    await expect(page.get_by_text("Nothing waits for you")).to_be_visible()

    await page.goto(f"{server.url}/runs/{id}")
    await expect(page.locator(".live-text")).to_contain_text("**bold**")
    await assert_inert(page)
    reply.end()
    await expect(page.locator(".answer strong")).to_have_text("bold")
    await assert_inert(page)


async def test_a_form_on_another_site_approves_nothing(page, server, mock):
    mock.script(REFUND)
    id = await start_clerk(server, mock)
    await page.goto(f"{server.url}/inbox")
    form = await page.locator(".pause form").evaluate("form => form.outerHTML")
    copy = f'<base href="{server.url}">{form}'
    mock.tools["site"] = lambda _: web.Response(text=copy, content_type="text/html")

    await page.goto(f"{mock.url}/tool/site")
    async with page.expect_response(lambda response: response.request.method == "POST") as posted:
        await page.get_by_role("button", name="Approve").click()
    assert (await posted.value).status == 403
    assert len(await pauses_of(server, id)) == 1


async def test_the_keyboard_alone_answers_and_a_refresh_keeps_its_place(page, server):
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}}
    asking = task("ask", "HUMAN", {"question": "Which glaze?", "responseSchema": schema})
    id = await server.start([asking])
    pause = await next_pause(server, id)
    await page.goto(server.url)
    await tab_to(page, page.get_by_label("Sections").get_by_role("link", name="Inbox"))
    await page.keyboard.press("Enter")
    card = page.locator(f"#pause-{pause['id']}")
    await tab_to(page, card.get_by_label("Colour"))
    await page.keyboard.type("cela")

    await server.start([asking])
    await expect(page.get_by_text("2 waiting")).to_be_visible()
    await page.keyboard.type("don")
    await tab_to(page, card.get_by_role("button", name="Send"))
    await page.keyboard.press("Enter")
    assert (await server.ended(id))["tasks"][0]["outputData"] == {"colour": "celadon"}


async def test_a_chat_sends_on_enter_and_is_kept_at_its_address(page, server, mock):
    mock.script("Hello, Ada.", "You are Ada.")
    await deploy_clerk(server, mock)
    await page.goto(f"{server.url}/agents/clerk/chat")
    for count, message in enumerate(["I am Ada", "Who am I?"], 1):
        await page.get_by_label("Message").fill(message)
        await page.keyboard.press("Enter")
        await expect(page.locator(".answer")).to_have_count(count)
        await expect(page.get_by_label("Message")).to_be_empty()
    await page.reload()
    await expect(page.locator(".answer")).to_have_text(["Hello, Ada.", "You are Ada."])


async def test_an_approver_logs_in_answers_and_logs_out(page, server, mock):
    await lock(server)
    secret = await new_secret(server, "approver")
    mock.script(REFUND, "Refunded")
    pause = await next_pause(server, await start_clerk(server, mock))
    field, log_in = (
        page.get_by_label("Your key's secret"),
        page.get_by_role("button", name="Log in"),
    )

    await page.goto(f"{server.url}/inbox")
    await field.fill("wrong")
    await log_in.click()
    await expect(page.get_by_role("alert")).to_contain_text("The key is wrong")
    await field.fill(secret)
    await log_in.click()
    await page.get_by_role("button", name="Approve").click()
    await expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert (await server.get(f"/inbox/{pause['id']}"))["answeredBy"] == "approver"

    await page.get_by_role("button", name="Log out").click()
    await expect(field).to_be_visible()
    await page.goto(f"{server.url}/inbox")
    await expect(field).to_be_visible()
