"""What the pages of runs and queues say is true, and what they offer can be done."""

import html
import re

import pytest

from tenuto.console.graph.layout import draw
from tests.console.test_workflow_run import noop, page, press
from tests.support.api import task
from tests.support.servers import Server
from tests.support.workflows import governed, loop, terminate


async def words(server, path):
    async with server.http.get(server.url + path) as response:
        assert response.status == 200
        return html.unescape(re.sub(r"(\s|<[^>]*>)+", " ", await response.text()))


def sub_workflow(*tasks):
    child = {"name": "child", "workflowDefinition": {"name": "child", "tasks": list(tasks)}}
    return task("sub", "SUB_WORKFLOW", subWorkflowParam=child)


async def test_queues_and_runs_agree_on_who_is_served(server, monkeypatch):
    await server.get("/tasks/poll/batch/pack", workerid="w1", timeout=0)
    id = await server.start([task("pack")])
    assert "pack 1 w1" in await words(server, "/queues")
    assert "Nobody polls" not in await page(server, id)

    for module in ("engine.node", "services.tasks.queues"):
        monkeypatch.setattr(f"tenuto.{module}.LATELY_SECONDS", 0)
    assert "pack 1 Nobody polls last polled by w1" in await words(server, "/queues")
    assert re.search("Nobody polls .* last polled at <time", await page(server, id))

    handlers = server.app.engine.node.handlers
    monkeypatch.setitem(handlers, "pack", handlers["INLINE"])
    assert "pack 1 This server" in await words(server, "/queues")
    assert "Nobody polls" not in await page(server, id)


async def test_notices_have_no_routes_and_no_raw_times(server):
    for waits in (task("w", "WAIT"), task("w", "WAIT", {"duration": "1 hours"})):
        text = await words(server, f"/runs/{await server.start([waits])}")
        assert "It goes on" in text
        assert not re.search(r"/api/|\dT\d\d:", text)


async def test_a_childs_progress_and_failure_show_above_it(server):
    await server.post("/metadata/workflow", {"name": "undo", "tasks": [noop("n")]})
    id = await server.start([sub_workflow(governed("pack", retryCount=0))], failureWorkflow="undo")
    polled = await server.poll("pack")
    await server.task(id, "sub", lambda sub: sub["status"] == "IN_PROGRESS")
    assert "child run in 'sub' is not paused" in await press(server, id, "pause")
    await press(server, id, "resume")
    await server.report(polled, "FAILED", reasonForIncompletion="No boxes left")
    undo = (await server.ended(id))["output"]["conductor.failure_workflow"]
    assert f'href="/runs/{undo}"' in await page(server, id)
    assert "workflow No boxes left Failed" in await words(server, "/")


async def test_only_commands_that_can_work_are_offered(server):
    each = loop("each", "", task("pack"), items="${workflow.input.x}")
    id = await server.start([each, terminate("stop", "FAILED")], {"x": [1, 2, 3]})
    passes = []
    for number in (1, 2, 3):
        passes.append(await server.poll("pack"))
        assert f"pass {number}<" in await page(server, id)
        await server.report(passes[-1])
    await server.ended(id)
    assert "/retry" not in await page(server, id)
    await press(server, id, "retry", 409)
    offered = ["/rerun" in await page(server, id, task=each["taskId"]) for each in passes]
    assert offered == [False, False, True]


async def test_a_rerun_with_the_input_as_shown_keeps_the_secrets(db):
    async with Server(db, {"CONDUCTOR_SECRET_KEY": "hunter2"}) as server:
        id = await server.start([task("pack", inputs={"key": "${workflow.secrets.KEY}", "n": 1})])
        await server.report(first := await server.poll("pack"))
        text = await page(server, id, task=first["taskId"])
        shown = html.unescape(re.search(r"<textarea[^>]*>([^<]*)", text)[1])
        assert '"n": 1' in shown
        assert "hunter2" not in text
        await press(server, id, "rerun", task=first["taskId"], input=shown)
        assert (await server.poll("pack"))["inputData"] == {"key": "hunter2", "n": 1}


def test_similar_long_names_are_told_apart():
    refs = [
        f"validate_{who}_postal_and_street_{line}_address_step"
        for who in ("billing", "shipping")
        for line in ("one", "two")
    ]
    titles = [box.title for box in draw({"tasks": list(map(task, refs))}).boxes]
    assert titles == ["…billing…one…", "…billing…two…", "…shipping…one…", "…shipping…two…"]


@pytest.mark.full
async def test_a_page_keeps_its_focus_and_follows_a_retry_made_elsewhere(postgres_db):
    from playwright.async_api import expect

    from tests.support.browser import delay_network, open_page

    async with Server(postgres_db) as server, open_page() as tab:
        await delay_network(tab)
        id = await server.start([governed("pack", retryCount=0)], {"order": 7})
        await tab.goto(f"{server.url}/runs/{id}")
        for pressed, following in (("Pause", "Resume"), ("Resume", "Pause")):
            await tab.get_by_role("button", name=pressed).press("Enter")
            await expect(tab.get_by_role("button", name=following)).to_be_focused()
        await server.report(await server.poll("pack"), "FAILED")
        await tab.reload()
        badge = tab.locator("main > header .badge")
        await expect(badge).to_have_text("Failed")
        await server.post(f"/workflow/{id}/retry")
        await server.report(await server.poll("pack"))
        await expect(badge).to_have_text("Completed")

        await tab.get_by_text("Rerun from the start").click()
        field = tab.get_by_label("New input")
        await field.fill((await field.input_value()).replace("7", "8"))
        await tab.get_by_role("button", name="Rerun").click()
        await server.workflow(id, lambda run: run["input"] == {"order": 8})
