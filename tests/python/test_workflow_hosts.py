"""A Python workflow in other processes, and under the commands that any run has."""

import asyncio
import json
import sys

import pytest

import tenuto
from tenuto.model.budgets import Budget
from tenuto.testing import Script, call
from tests.support import commands
from tests.support.api import eventually
from tests.support.forms import form_at
from tests.support.servers import TENUTO, Server, ServerProcess, clean_environment

pytestmark = pytest.mark.full

MODULE = """
import asyncio, tenuto

def note(n: int) -> int:
    with open("notes", "a") as file:
        print(n, file=file)
    return n

@tenuto.workflow
async def count(flow, to: int) -> int:
    first = await asyncio.gather(*(flow.step(note, n) for n in range(to)))
    await flow.ask("Go on?", bool)
    return sum(first) + await flow.step(note, to)

async def main(url):
    async with tenuto.Tenuto(url, workflows=[count]):
        await asyncio.Future()
"""


def notes(folder):
    return sorted(map(int, (folder / "notes").read_text().split()))


async def test_two_nodes_share_runs_and_one_carries_them_on(postgres_db, tmp_path):
    (tmp_path / "flows.py").write_text(MODULE)
    a, b = (ServerProcess(postgres_db, {}, ["--workers", "flows.py"], tmp_path) for _ in "ab")
    async with a, b, tenuto.Tenuto(b.url) as t:
        ids = [await node.post("/workflow/count", {"to": 5}) for node in (a, b, a, b)]
        for id in ids:
            await b.task(id, "ask_6")
        await a.halt()
        for id in ids:
            await t.answer(id, "ask_6", {"approved": True})
        assert [(await t.wait(id))["output"] for id in ids] == [{"result": 15}] * 4
    assert notes(tmp_path) == sorted([*range(6)] * 4)


async def test_a_worker_carries_on_for_a_connected_process_that_was_killed(db, tmp_path):
    (tmp_path / "flows.py").write_text(MODULE)

    async def launch(*command):
        return await asyncio.create_subprocess_exec(*command, cwd=tmp_path, env=clean_environment())

    async with Server(db) as s, tenuto.Tenuto(s.url) as t:

        async def is_registered():
            return (await s.send("GET", "/metadata/workflow/count")).status == 200

        program = f"import asyncio, flows; asyncio.run(flows.main({s.url!r}))"
        host = await launch(sys.executable, "-c", program)
        try:
            await eventually(is_registered, 30)
            id = await t.start("count", {"to": 3})
            await s.task(id, "ask_4")
            host.kill()
            await host.wait()
            host = await launch(*TENUTO, "worker", "--server", f"{s.url}/api", "flows.py")
            await t.answer(id, "ask_4", {"approved": True})
            assert (await t.wait(id))["output"] == {"result": 6}
        finally:
            host.kill()
            await host.wait()
    assert notes(tmp_path) == [0, 1, 2, 3]


async def test_a_scheduled_run_has_labels_limits_a_why_and_an_export(db):
    reader = tenuto.Agent("reader", model="scripted/demo")
    running, most = set(), []

    async def read(context: tenuto.Context, n: int) -> str:
        running.add(n)
        await asyncio.sleep(0.02)
        most.append(len(running))
        running.remove(n)
        return context.labels["customer"]

    @tenuto.workflow
    async def nightly(flow, count: int):
        pages = await asyncio.gather(*(flow.step(read, n) for n in range(count)))
        await flow.agent(reader, pages[0])
        await flow.ask("Publish?", bool)
        return pages

    async with Server(db) as s, tenuto.Tenuto(s.url, workflows=[nightly]) as t:
        await s.post("/metadata/taskdefs", [{"name": "nightly.read", "concurrentExecLimit": 1}])
        start = {"name": "nightly", "input": {"count": 3}, "labels": {"customer": "c-7"}}
        schedule = {"name": "often", "cronExpression": "* * * * * ?", "startWorkflowRequest": start}
        await s.post("/scheduler/schedules", schedule)
        found = await eventually(lambda: s.get("/workflow/running/nightly"))
        await s.call("DELETE", "/scheduler/schedules/often")
        await s.task(id := found[0], "ask_5")
        server = ["--server", f"{s.url}/api"]
        assert "Publish?" in (await commands.tenuto("why", id, *server)).stdout
        await t.answer(id, "ask_5", {"approved": True})
        assert (await t.wait(id))["output"] == {"result": ["c-7"] * 3}
        exported = json.dumps((await commands.tenuto("export", id, *server)).output)
    assert "read_3" in exported
    assert set(most) == {1}


async def test_a_budget_stops_its_agent():
    reader = tenuto.Agent("reader", model=Script(call(look), call(look), "Done"), tools=[look])

    @tenuto.workflow
    async def thrifty(flow):
        return await flow.agent(reader, "Go", budget=Budget(max_model_calls=1))

    async with tenuto.Tenuto() as t:
        with pytest.raises(tenuto.RunFailedError, match=r"(?i)budget"):
            await t.run(thrifty)


@tenuto.tool
def look() -> str:
    return "seen"


async def test_the_consoles_form_starts_it(db):
    @tenuto.workflow
    async def order(flow, code: str, urls: list[str], boxes: int = 2):
        return [code, urls, boxes]

    async with Server(db) as s, tenuto.Tenuto(s.url, workflows=[order]) as t:
        form = await form_at(s, "/workflows/order")
        reply = await form.press("Start", {"input.code": "a12", "input.urls": '["a"]'})
        run = await t.wait(reply.headers["Location"].rpartition("/")[2])
    assert run["output"] == {"result": ["a12", ["a"], 2]}, run.get("reasonForIncompletion")
