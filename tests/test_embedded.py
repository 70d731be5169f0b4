import asyncio
import sys
import threading
import time
from datetime import date
from importlib.resources import files

import pytest

import tenuto
from tenuto import AgentStartRequest, Tenuto, TenutoError
from tests.support.api import agent_task, eventually, task
from tests.support.commands import execute

ASKING = {"name": "asking", "tasks": [task("ask", "HUMAN")]}


async def test_importing_the_package_imports_nothing_else():
    script = (
        "import sys, importlib, typing; before = set(sys.modules); "
        "import tenuto; print(set(sys.modules) - before)"
    )
    assert (await execute(sys.executable, "-c", script)).stdout == "{'tenuto'}\n"


async def test_the_client_needs_no_pydantic():
    script = "import sys; from tenuto import Tenuto; print('pydantic' in sys.modules)"
    assert (await execute(sys.executable, "-c", script)).stdout == "False\n"


def test_the_package_says_that_it_is_typed():
    assert (files("tenuto") / "py.typed").is_file()


def test_every_public_name_exists_and_no_other():
    assert [getattr(tenuto, name).__name__ for name in tenuto.__all__] == tenuto.__all__
    assert not hasattr(tenuto, "Engine")


async def test_an_agent_calls_a_plain_function():
    def weather() -> str:
        return "rain"

    agent = {"name": "forecaster", "model": "scripted/demo", "tools": [{"name": "weather"}]}
    workflow = {"name": "forecast", "tasks": [agent_task(name="forecaster", prompt="Oslo?")]}
    async with Tenuto(workers=[weather]) as t:
        assert [await t.deploy(agent), await t.deploy(agent | {"maxTurns": 3})] == [1, 2]
        done = await t.run(workflow)
        assert "weather: rain" in done["tasks"][0]["outputData"]["text"]
        started = await t.agents.start(AgentStartRequest(name="forecaster", prompt="Bergen?"))
        events = [event async for event in t.agents.stream(started.execution_id)]
    assert events[-1]["type"] == "done"


async def test_a_workflow_outlasts_its_tenuto(db):
    async with Tenuto(db) as t:
        await t.register(ASKING)
        id = await t.start("asking", {"day": date(2030, 1, 2)})
    async with Tenuto(db) as t:
        await t.answer(id, "ask", {"sizes": (1, 2)})
        done = await t.wait(id)
    assert (done["input"], done["output"]) == ({"day": "2030-01-02"}, {"sizes": [1, 2]})


async def test_terminate_ends_a_wait():
    async with Tenuto() as t:
        id = await t.start(ASKING)
        done, _ = await asyncio.gather(t.wait(id), t.terminate(id, "Enough"))
    assert (done["status"], done["reasonForIncompletion"]) == ("TERMINATED", "Enough")


async def test_values_are_copied_both_ways():
    async with Tenuto() as t:
        given = {"items": [1]}
        id = await t.start(ASKING, given)
        given["items"].append(2)
        (await t.get(id))["input"]["items"].append(3)
        assert (await t.get(id))["input"] == {"items": [1]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "No such workflow: missing"),
        ([ASKING, {"x": object()}], "Not a JSON value"),
        ([ASKING, {"x": float("nan")}], "nan"),
        ([ASKING, [1]], "input"),
    ],
)
async def test_a_bad_start_names_its_cause(arguments, cause):
    async with Tenuto() as t:
        with pytest.raises(TenutoError, match=cause):
            await t.start(*arguments)


async def test_closing_ends_a_wait_and_refuses_further_calls():
    async with Tenuto() as t:
        id = await t.start(ASKING)
        waiting = asyncio.create_task(t.wait(id))
        await asyncio.sleep(0)
    with pytest.raises(TenutoError, match="closed before"):
        await waiting
    with pytest.raises(TenutoError, match="async with"):
        await t.get(id)


async def test_leaving_waits_for_a_function_and_begins_no_other(db):
    made, began, left = [], threading.Event(), threading.Event()

    def email():
        began.set()
        left.wait(15)
        time.sleep(0.5)  # it outlasts a stop that does not drain
        made.append("email")

    def file():
        made.append("file")

    async with Tenuto(db, [email, file]) as t:
        id = await t.start({"name": "two", "tasks": [task("email"), task("file")]})
        await eventually(began.is_set)
        left.set()
    assert made == ["email"]
    async with Tenuto(db, [email, file]) as t:
        assert (await t.wait(id))["status"] == "COMPLETED"
    assert made == ["email", "file"]
