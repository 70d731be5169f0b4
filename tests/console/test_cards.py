"""In a real browser: a click decides what its reviewer saw, and decides it once."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.support.agents import Held, config, ended, http, start
from tests.support.api import task
from tests.support.browser import PHONE, open_page
from tests.support.live_text import Dictation
from tests.support.mock import calls
from tests.support.pauses import answer, due, next_pause, pauses_of

pytestmark = pytest.mark.full


@pytest.fixture
async def page():
    async with open_page() as page:
        yield page


def refund(amount):
    return calls(("refund", {"amount": amount}))


def paid(mock):
    return [call["body"]["amount"] for call in mock.tool_calls]


async def waiting_refund(server, mock, amount, tool=None):
    mock.script(refund(amount))
    mock.brain = "Done"
    id = await start(server, config(tool or http(mock, "refund", gated=True)))
    return await next_pause(server, id)


def card_of(page, pause):
    return page.locator(f"#pause-{pause['id']}")


def button(within, name="Approve"):
    return within.get_by_role("button", name=name, exact=True)


async def point_at(page, target):
    await target.hover()
    box = await target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def second_click(page):
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, PHONE["viewport"]])
async def test_no_card_moves_when_others_are_settled_or_arrive(page, server, mock, size):
    await page.set_viewport_size(size)
    mock.script(late := Held(refund(7)))
    oldest = await start(server, config(http(mock, "refund", gated=True)))
    await late.reached.wait()
    pauses = [await waiting_refund(server, mock, amount) for amount in (10, 20, 4000)]
    await page.goto(f"{server.url}/inbox")
    mine, theirs, large = cards = [card_of(page, pause) for pause in pauses]
    spot = await point_at(page, button(mine))
    boxes = [await card.bounding_box() for card in cards]

    await page.mouse.click(*spot)
    await expect(mine.locator(".outcome")).to_contain_text("Approved by console")
    await page.mouse.click(*spot)
    await answer(server, pauses[1], response={"approved": False})
    await expect(theirs.locator(".outcome.bad")).to_contain_text("Rejected by")
    late.release()
    newest = await next_pause(server, oldest)
    await expect(page.locator(".pause").nth(3)).to_have_id(f"pause-{newest['id']}")

    assert [await card.bounding_box() for card in cards] == boxes
    await expect(theirs).to_contain_text("settled elsewhere")
    await expect(mine).not_to_contain_text("elsewhere")
    await expect(button(large)).to_be_visible()
    await ended(server, pauses[0]["executionId"])
    assert paid(mock) == [10]


@pytest.mark.parametrize(("winner", "outcome"), [("Approve", "Approved"), ("Reject", "Rejected")])
async def test_the_loser_of_a_race_is_told_for_good(page, server, mock, winner, outcome):
    pause = await waiting_refund(server, mock, 10)
    await page.goto(f"{server.url}/inbox")
    on_its_way = asyncio.Future()
    await page.route("**/answer*", on_its_way.set_result)
    await button(page).click()

    other = await page.context.new_page()
    await other.goto(f"{server.url}/inbox/{pause['id']}")
    await button(other, winner).click()
    await expect(page.get_by_text("0 waiting")).to_be_visible()
    await (await on_its_way).continue_()
    await expect(page.get_by_role("alert")).to_contain_text("your answer changed nothing")

    await waiting_refund(server, mock, 4000)
    await expect(page.get_by_text("1 waiting")).to_be_visible()
    await expect(card_of(page, pause)).to_contain_text("your answer changed nothing")
    await expect(card_of(page, pause).locator(".outcome")).to_contain_text(outcome)
    await expect(other.locator(".outcome")).not_to_contain_text("elsewhere")


@pytest.mark.parametrize("address", ["/runs/{id}", "/agents/helper/chat?session=one"])
async def test_a_card_keeps_its_place_while_its_conversation_goes_on(page, server, mock, address):
    mock.script(refund(10), refund(4000), reply := Dictation("Both are refunded.\n" * 60))
    await server.post("/agent/deploy", {"agentConfig": config(http(mock, "refund", gated=True))})
    request = {"name": "helper", "prompt": "Go", "sessionId": "one"}
    id = (await server.post("/agent/start", request))["executionId"]
    first = card_of(page, await next_pause(server, id))
    await page.goto(server.url + address.format(id=id))
    spot = await point_at(page, button(first))
    box = pytest.approx(await first.bounding_box(), abs=1)

    await page.mouse.click(*spot)
    await expect(first.locator(".outcome")).to_contain_text("Approved")
    await expect(page.locator(".pause:not(.settled)")).to_contain_text("4000")
    await page.mouse.click(*spot)
    assert await first.bounding_box() == box and paid(mock) == [10]

    await answer(server, await next_pause(server, id), response={"approved": True})
    await expect(page.locator(".live-text")).to_contain_text("Both are refunded")
    reply.end()
    await expect(page.locator(".answer")).to_be_attached()
    await expect(page.locator(".outcome")).to_have_count(2)
    assert await first.bounding_box() == box


async def test_a_button_that_arrives_under_the_pointer_takes_no_click_at_first(page, server, mock):
    pause = await waiting_refund(server, mock, 10)
    await page.goto(f"{server.url}/inbox")
    spot = await point_at(page, button(page))
    await answer(server, pause, response={"approved": False})
    await page.clock.install(time=0)
    await page.reload()
    await page.clock.pause_at(3600)
    await page.mouse.move(*spot, steps=2)

    large = await waiting_refund(server, mock, 4000)
    await expect(button(page)).to_be_visible()
    await page.mouse.click(*spot)
    await page.clock.resume()
    await button(page, "Reject").click()
    await expect(card_of(page, large).locator(".outcome")).to_contain_text("Rejected")
    assert paid(mock) == []


async def test_a_double_click_starts_one_run_and_pauses_it(page, server):
    await server.post("/metadata/workflow", {"name": "slow", "tasks": [task("ask", "HUMAN")]})
    await page.goto(f"{server.url}/workflows/slow")

    async def lose_the_reply(route):
        await route.fetch()
        await route.abort()

    await page.route("**/start*", lose_the_reply, times=1)
    await button(page, "Start").click()
    await expect(page.get_by_role("alert")).to_contain_text("did not answer")
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    await button(page, "Start").dblclick(delay=40)
    await button(page, "Pause").click()
    await expect(button(page, "Resume")).to_be_visible()
    await button(page, "Resume").hover()  # which waits until it takes clicks
    await second_click(page)
    await page.reload()
    [run] = (await server.get("/workflow/search"))["results"]
    assert run["status"] == "PAUSED" and len(posts) == 2


async def test_a_second_click_starts_nothing_while_the_runs_page_loads(page, server):
    await server.post("/metadata/workflow", {"name": "slow", "tasks": [task("ask", "HUMAN")]})
    await page.goto(f"{server.url}/workflows/slow")
    loading, posts = asyncio.Future(), []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    await page.route("**/runs/*", loading.set_result, times=1)
    spot = await point_at(page, button(page, "Start"))
    await page.mouse.click(*spot)
    await loading
    await page.mouse.click(*spot)
    await loading.result().continue_()
    await expect(button(page, "Pause")).to_be_visible()
    assert len(posts) == 1


async def test_an_edit_shows_with_its_fold_closed_and_once_it_is_settled(page, server, mock):
    tool = due(http(mock, "refund", gated=True), 3600, default=True)
    pause = await waiting_refund(server, mock, 40, tool)
    await page.goto(f"{server.url}/inbox")
    card = card_of(page, pause)
    await expect(card.locator(".due")).to_contain_text("this call is approved and runs")
    await card.get_by_text("Edit arguments").click()
    await card.get_by_label("amount").fill("400")
    await card.get_by_label("Other arguments").fill('{"rush": true}')
    await card.get_by_text("Edit arguments").click()
    await waiting_refund(server, mock, 5)
    await expect(page.get_by_text("2 waiting")).to_be_visible()
    await expect(card.locator("dd")).to_have_text("400 edited, was 40")
    await expect(card.locator(".digest")).to_be_visible()
    await expect(card.locator(".digest")).to_have_text('Other arguments: {"rush": true}')

    await button(card).click()
    await expect(card.locator(".outcome")).to_contain_text("Edited and approved")
    await expect(card.locator("dd")).to_have_text(["400", "true"])
    await ended(server, pause["executionId"])
    assert [call["body"] for call in mock.tool_calls] == [{"amount": 400, "rush": True}]


async def test_a_question_and_its_values_are_shown_letter_for_letter(page, server):
    question = "Delete team-*-eu-* and __admin__?\n1) [this](http://127.0.0.1/) &amp; a\\_b"
    values = {"file": "a\u202etxt.exe", "user": "admin\u200b", "count": "7", "note": ""}
    id = await server.start([task("ask", "HUMAN", {"question": question} | values)])
    await next_pause(server, id)
    await page.goto(f"{server.url}/inbox")
    assert await page.locator(".exact").inner_text() == question
    shown = [r"a\u202etxt.exe", r"admin\u200b", '"7"', '""']
    await expect(page.locator("dd")).to_have_text(shown)

    await server.call("DELETE", f"/workflow/{id}")
    await expect(page.locator(".outcome")).to_contain_text("Closed with no answer")
    assert not await pauses_of(server, id)
