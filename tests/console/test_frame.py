"""What all pages share, and the lists of runs and of queues."""

import html
import json
import re
import subprocess
import sys

import pytest

from tenuto.console import formats, prose, runs
from tenuto.console.page import Page
from tests.support.api import agent_task, eventually, task

MARKUP = "<img src=x onerror=alert(1)>"


async def page(server, path, code=200, **query):
    accept = {"Accept": "text/html"}
    async with server.http.get(server.url + path, params=query, headers=accept) as response:
        assert (response.status, response.content_type) == (code, "text/html")
        assert "script-src 'self';" in response.headers["Content-Security-Policy"]
        return await response.text()


def listed(text):
    return re.findall(r'<tr id="run-(.*?)"', text)


def link(text, name):
    found = re.search(rf'id="{name}"[^>]* href="(.*?)"', text)
    return found and html.unescape(found[1])


async def test_an_empty_server_shows_how_to_start_until_a_run_comes(server):
    async with server.http.get(server.url, headers={"Accept": "text/event-stream"}) as stream:
        pages = (json.loads(line[5:]) async for line in stream.content if line.startswith(b"data:"))
        assert f"CONDUCTOR_SERVER_URL={server.url}/api" in await anext(pages)
        run = await server.start([task("pack")])
        assert listed(await anext(pages)) == [run]


async def test_runs_are_filtered(server):
    packing = await server.start([task("pack")], {"customer": "O'Hara"}, name="packing")
    asking = await server.start([task("ask", "HUMAN")], name="asking")
    await server.call("DELETE", f"/workflow/{packing}", params={"reason": MARKUP})
    text = await page(server, "/")
    assert listed(text) == [asking, packing]
    assert text.count("Needs an answer") == 1
    assert MARKUP not in text and html.escape(MARKUP) in text
    for query in ({"q": "o'hara"}, {"q": packing[:8]}, {"name": "pack*"}, {"status": "TERMINATED"}):
        assert listed(await page(server, "/", last="hour", **query)) == [packing]
    assert "No runs match" in await page(server, "/", kind="agent")


async def test_a_run_shows_what_its_agents_cost(server, mock):
    mock.script("Hello")
    await server.post("/agent/deploy", {"agentConfig": {"name": "clerk", "model": "openai/gpt-4o"}})
    run = await server.start([agent_task(name="clerk", prompt="Hi")])
    await server.ended(run)
    cost = (await server.app.services.usage.report(run))["cost"]
    assert cost > 0
    assert html.escape(formats.cost(cost)) in await page(server, "/", kind="workflow")


async def test_new_runs_do_not_shift_the_older_pages(server, monkeypatch):
    monkeypatch.setattr(runs, "PAGE_SIZE", 2)
    started = [await server.start([task("pack")]) for _ in range(3)]
    first = await page(server, "/")
    clock = server.app.engine.store.now
    then = clock()
    await eventually(lambda: clock() > then)
    await server.start([task("pack")])
    second = await page(server, link(first, "older"))
    assert listed(first) + listed(second) == started[::-1]
    assert (link(second, "newer"), link(second, "older")) == ("/", None)


async def test_queues_show_their_depth_and_workers(server):
    assert "No queues yet" in await page(server, "/queues")
    await server.start([task("pack")])
    await server.get("/tasks/poll/batch/ship", workerid=MARKUP, domain="eu", timeout=0)
    cells = re.sub(r"(\s|<[^>]*>)+", " ", await page(server, "/queues"))
    assert f"eu:ship 0 {html.escape(MARKUP)}" in cells
    assert "pack 1 Nobody polls" in cells


async def test_errors_are_pages_except_in_the_api(server):
    assert "no page at /nowhere" in await page(server, "/nowhere", 404)
    assert "SLEEPY" in await page(server, "/?status=SLEEPY", 400)
    assert "page" in await page(server, "/?page=0", 400)
    assert (await server.send("GET", "/nowhere")).body["status"] == 404
    async with server.http.get(f"{server.url}/metadata/workflow") as response:
        assert (await response.json())["status"] == 404


async def test_a_template_that_fails_gives_the_error_page(server, monkeypatch, caplog):
    monkeypatch.setattr(runs, "Page", lambda *_, **__: Page("missing.html"))
    assert "Something went wrong" in await page(server, "/", 500)
    assert "missing.html" in caplog.text


async def test_only_the_consoles_own_pages_may_post(server):
    async def status(headers):
        async with server.http.post(f"{server.url}/nowhere", headers=headers) as response:
            return response.status

    for site in ("cross-site", "same-site"):
        assert await status({"Sec-Fetch-Site": site}) == 403
    for origin in ("null", "http://127.0.0.1"):
        assert await status({"Origin": origin}) == 403
    for own in ({"Sec-Fetch-Site": "same-origin"}, {"Origin": server.url}, {}):
        assert await status(own) == 404


async def test_another_site_cannot_go_round_by_the_api(server):
    run = await server.start([task("pack")])
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert (await server.send("POST", f"/workflow/{run}/restart", headers=foreign)).status == 403
    assert (await server.send("GET", "/tasks/poll/pack", headers=foreign)).status == 403
    assert (await server.send("GET", f"/workflow/{run}", headers=foreign)).status == 403


async def test_every_file_that_a_page_names_is_served(server):
    paths = set(re.findall(r'"(/static/.*?)"', await page(server, "/")))
    assert "/static/console.js" in paths
    for path in paths:
        async with server.http.get(server.url + path) as response:
            assert (response.status, response.headers["Cache-Control"]) == (200, "no-cache")
    await page(server, "/static/none.css", 404)


def test_markdown_is_inert():
    shown = prose.markdown(f"**Hi** {MARKUP} [a](javascript:alert(1)) ![b](/static/icon.svg)")
    assert "<strong>Hi</strong>" in shown
    assert "<img" not in shown and 'href="javascript' not in shown


@pytest.mark.parametrize(
    ("ms", "text"),
    [(12, "12 ms"), (1500, "1.5 s"), (61_000, "1 min 1 s"), (90_000_000, "1 d 1 h")],
)
def test_durations(ms, text):
    assert formats.duration(ms) == text


def test_a_server_starts_without_the_template_libraries():
    check = "import sys, tenuto.app; print({'jinja2', 'markdown_it', 'nh3'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
