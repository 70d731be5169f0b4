"""A logout ends that login everywhere, and no other."""

import asyncio

import aiohttp
import pytest

from tests.support import agents
from tests.support.logins import lock, new_secret
from tests.support.mock import calls
from tests.support.pauses import next_pause
from tests.support.servers import Server


async def ask(server, mock, question):
    mock.script(calls(("ask", {"question": question})))
    id = await agents.start(server, agents.config(agents.human()))
    await next_pause(server, id)
    return id


async def post(client, address, form=None, cookie=None):
    """The cookie that the reply sets."""
    async with client.post(address, data=form, headers=cookie, allow_redirects=False) as response:
        return {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}


async def check_logout(one, other, mock):
    await lock(one)
    form = {"secret": await new_secret(one, "viewer")}
    id = await ask(one, mock, "Who?")
    await other.app.services.keys.load()

    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as client:

        async def status(headers):
            async with client.get(f"{other.url}/api/inbox", headers=headers) as response:
                assert not response.ok or response.headers["Cache-Control"] == "no-store"
                return response.status

        ended, kept = [await post(client, f"{one.url}/login", form) for _ in range(2)]
        live = ended | {"Accept": "text/event-stream"}
        paths = ("/inbox", f"/api/agent/stream/{id}")
        streams = [await client.get(other.url + path, headers=live) for path in paths]
        assert [await status(ended), *(stream.status for stream in streams)] == [200] * 3

        await post(client, f"{one.url}/logout", cookie=ended)
        as_token = {"X-Authorization": ended["Cookie"].partition("=")[2]}
        assert [await status(each) for each in (ended, as_token, kept)] == [401, 401, 200]
        async with asyncio.timeout(15):  # the run still waits, so only the logout can end them
            await asyncio.gather(*(stream.read() for stream in streams), return_exceptions=True)

        again = await post(client, f"{one.url}/login", form, cookie=kept)
        assert [await status(kept), await status(again)] == [401, 200]


async def test_a_logout_ends_a_copied_cookie_and_its_streams(server, mock):
    await check_logout(server, server, mock)


@pytest.mark.full
async def test_a_logout_holds_on_another_node_at_once(postgres_db, mock):
    async with Server(postgres_db, mock.env) as one, Server(postgres_db, mock.env) as other:
        await check_logout(one, other, mock)


@pytest.mark.full
async def test_a_logout_clears_other_windows_and_back_shows_nothing(server, mock):
    from playwright.async_api import expect

    from tests.support.browser import chromium, faults_of

    await lock(server)
    await ask(server, mock, "Which account?")
    async with chromium() as browser:
        context = await browser.new_context()
        faults = faults_of(context)
        first, live, still = [await context.new_page() for _ in range(3)]
        await first.goto(f"{server.url}/inbox")
        await first.get_by_label("Your key's secret").fill(await new_secret(server, "viewer"))
        await first.get_by_role("button", name="Log in").click()
        await expect(first.get_by_text("Which account?").first).to_be_visible()
        await first.get_by_role("link", name="Agents").click()
        await first.wait_for_url("**/agents")
        await live.goto(f"{server.url}/inbox")
        await still.goto(f"{server.url}/workflows")
        await expect(still.locator("main:not([data-live])")).to_be_visible()

        await first.get_by_role("button", name="Log out").click()
        for window in (first, live, still):
            await expect(window.get_by_label("Your key's secret")).to_be_visible()
        for path in ("agents", "inbox"):
            await first.go_back()
            await first.wait_for_url(f"**/login?next=%2F{path}")
            assert "Which account?" not in await first.content()
        assert faults == []
