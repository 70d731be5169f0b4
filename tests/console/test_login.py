"""Logging in and out, and what each role is offered."""

import re

import aiohttp
import pytest

from tests.support.agents import config, human
from tests.support.api import task
from tests.support.logins import lock, new_secret
from tests.support.mock import calls


@pytest.fixture
async def browser(server):
    jar = aiohttp.CookieJar(unsafe=True)  # or it keeps no cookie from an IP address
    headers = {"Accept": "text/html"}
    async with aiohttp.ClientSession(server.url, cookie_jar=jar, headers=headers) as browser:
        yield browser


async def visit(browser, path, form=None, **options):
    method = "GET" if form is None else "POST"
    async with browser.request(method, path, data=form, **options) as response:
        return response, await response.text()


async def test_a_login_leads_back_to_the_page_and_lasts_until_logout(server, browser):
    assert (await visit(browser, "/login"))[0].url.path == "/"  # an open server has none
    secret = await new_secret(server, "viewer")
    asked, _ = await visit(browser, "/queues")
    assert asked.url.path == "/login"

    refused, text = await visit(browser, asked.url.path_qs, {"secret": secret + "0"})
    assert refused.status == 401 and "The key is wrong" in text and secret not in text

    shown, text = await visit(browser, asked.url.path_qs, {"secret": secret})
    assert shown.url.path == "/queues" and "viewer · viewer" in text
    [cookie] = browser.cookie_jar
    assert cookie["httponly"] and cookie["samesite"] == "Lax" and secret not in cookie.value

    await visit(browser, "/logout", {})
    assert (await visit(browser, "/queues"))[0].url.path == "/login"


async def test_a_login_leads_to_no_other_site_and_keeps_to_https(server, browser):
    form = {"secret": await new_secret(server, "viewer")}
    proxied = {"Origin": "https://tenuto.test", "Sec-Fetch-Site": "same-origin"}
    for address in ("//other.test", "/\\other.test", "/\t/other.test", "https://other.test"):
        options = {"params": {"next": address}, "headers": proxied, "allow_redirects": False}
        response, _ = await visit(browser, "/login", form, **options)
        assert response.headers["Location"] == "/"
        assert "Secure" in response.headers["Set-Cookie"]


async def test_each_role_is_offered_only_what_it_may_do(server, browser, mock):
    await lock(server)
    mock.script(calls(("ask", {"question": "Which city?"})))
    await server.post("/agent/deploy", {"agentConfig": config(human())})
    await server.post("/metadata/workflow", {"name": "pack", "tasks": [task("pack")]})
    asking = (await server.post("/agent/start", {"name": "helper", "prompt": "Go"}))["executionId"]
    await server.agent(asking)
    live, ended = [await server.start([task("pack")]) for _ in range(2)]
    await server.call("DELETE", f"/workflow/{ended}")
    pages = ["/inbox", "/workflows/pack", "/agents/helper", "/agents/helper/chat"]
    pages += [f"/runs/{id}" for id in (asking, live, ended)]

    async def offered(role):
        await visit(browser, "/login", {"secret": await new_secret(server, role)})
        text = "".join([(await visit(browser, page, raise_for_status=True))[1] for page in pages])
        assert "Which city?" in text
        return set(re.findall(r'method="post" action="[^"?]*/(\w+)["?]', text))

    commands = {"start", "chat", "stop", "signal", "pause", "terminate", "retry", "rerun", "fork"}
    assert await offered("viewer") == {"logout"}
    assert await offered("approver") == {"logout", "answer"}
    assert await offered("operator") == {"logout", "answer", *commands}
