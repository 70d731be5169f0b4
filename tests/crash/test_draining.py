"""A stop lets calls in flight finish, begins no other, and leaves the rest for the next server."""

import asyncio
import json
import os
import signal
import time
from collections import Counter
from subprocess import PIPE

import pytest

from tests.support.agents import Held, config, ended, http, start
from tests.support.api import agent_task, eventually, task
from tests.support.mock import calls
from tests.support.servers import TENUTO, Server, ServerProcess, clean_environment

RUNS = max(round(200 * float(os.environ.get("TRIAL_SCALE", "1"))), 10)
RESTARTS = 10
CALL_SECONDS = 5


def once(mock, name):
    return http(mock, name) | {"onUnknownOutcome": "ask"}


def call(mock, name):
    return task(
        name, "HTTP", {"http_request": {"uri": f"{mock.url}/tool/{name}", "method": "POST"}}
    )


async def not_ready(server):
    async def check():
        async with server.http.get(f"{server.url}/health/ready") as response:
            return response.status == 503

    await eventually(check)


async def begin_drain(server):
    draining = asyncio.create_task(server.app.drain())
    await not_ready(server)
    return draining


async def test_sigterm_finishes_the_call_in_flight_and_begins_no_other(any_db, mock):
    mock.script(calls(("email", {})), calls(("pay", {})), "Done")
    mock.tools["email"] = email = Held({})
    agent = config(once(mock, "email"), once(mock, "pay"))
    async with ServerProcess(any_db, mock.env) as server:
        id = await server.start([agent_task(agentConfig=agent, prompt="Go")])
        await email.reached.wait()
        server.process.terminate()
        await not_ready(server)
        late = await server.start([call(mock, "late")])
        email.release()
        assert await server.process.wait() == 0
        assert (len(mock.requests), len(mock.tool_calls)) == (1, 1)
        await server.boot()
        assert (await server.ended(id))["output"]["text"] == "Done"
        assert (await server.ended(late))["status"] == "COMPLETED"
    assert sorted(made["name"] for made in mock.tool_calls) == ["email", "late", "pay"]


@pytest.mark.parametrize("seconds", [0, 3600])
async def test_the_limit_or_a_second_signal_cuts_a_call_off(db, mock, seconds):
    mock.tools["slow"] = slow = Held({})
    async with ServerProcess(db, flags=["--drain", str(seconds)]) as server:
        id = await server.start([call(mock, "slow")])
        await slow.reached.wait()
        server.process.terminate()
        if seconds:
            await not_ready(server)
            server.process.send_signal(signal.SIGINT)
        assert await asyncio.wait_for(server.process.wait(), 15) == 0
    slow.release()
    async with Server(db) as server:
        assert (await server.ended(id))["status"] == "COMPLETED"
    assert len(mock.tool_calls) == 2


async def test_a_drain_waits_for_a_workers_result_and_hands_out_no_task(server):
    id = await server.start([task("work"), task("more")])
    given = await server.poll("work")
    draining = await begin_drain(server)
    await server.start([task("work")])
    assert await server.get("/tasks/poll/batch/work", timeout=100) == []
    assert not draining.done()
    await server.report(given)
    await asyncio.wait_for(draining, 15)
    assert (await server.task(id, "more"))["status"] == "SCHEDULED"


async def test_tasks_that_only_wait_do_not_hold_a_drain_up(db, mock):
    """One watches a child, and one is held by a budget."""
    child = config({"name": "work"}, name="child")
    tool = {"name": "delegate", "toolType": "agent_tool", "config": {"agentConfig": child}}
    mock.script(calls(("delegate", {"request": "Go"})), calls(("work", {})))
    async with Server(db, mock.env, drain_seconds=3600) as server:
        watching = await start(server, config(tool))
        await eventually(lambda: len(mock.requests) == 2)
        mock.script(calls(("look", {})))
        budget = {"maxModelCalls": 1, "onLimit": "ask"}
        held = await start(server, config(http(mock, "look"), name="frugal"), budget=budget)
        assert (await server.agent(held))["isWaiting"]
        await asyncio.wait_for(server.app.drain(), 15)
        await server.restart()
        mock.script("The child is done", "Done")
        await server.report(await server.poll("work"))
        assert (await server.agent(watching))["output"]["result"] == "Done"


async def test_an_endless_loop_of_scripts_does_not_hold_a_drain_up(db):
    body = [task("set", "SET_VARIABLE", {"x": 1})]
    loop = task("loop", "DO_WHILE", loopCondition="[1].length > 0", loopOver=body)
    async with Server(db, drain_seconds=3600) as server:
        id = await server.start([loop])
        await server.task(id, "loop", lambda task: task["iteration"] > 1)
        await asyncio.wait_for(server.app.drain(), 15)
        reached = (await server.task(id, "loop"))["iteration"]
        await server.restart()
        await server.task(id, "loop", lambda task: task["iteration"] > reached)


async def test_a_drain_finishes_an_announcement(db, mock):
    mock.tools["hook"] = hook = Held({})
    env = {"TENUTO_WEBHOOK_URL": f"{mock.url}/tool/hook", "TENUTO_WEBHOOK_SECRET": "s" * 32}
    async with Server(db, env) as server:
        await server.start([task("ask", "HUMAN")])
        await hook.reached.wait()
        draining = await begin_drain(server)
        await server.start([task("ask", "HUMAN")])
        assert not draining.done()
        hook.release()
        await asyncio.wait_for(draining, 15)
    assert len(mock.tool_calls) == 1


@pytest.mark.full
async def test_another_node_takes_what_a_draining_node_does_not_begin(postgres_db, mock):
    mock.tools["slow"] = slow = Held({})
    async with Server(postgres_db) as leaving, Server(postgres_db) as staying:
        await eventually(lambda: not leaving.app.engine.node.is_alone)
        first = await leaving.start([call(mock, "slow"), call(mock, "next")])
        await slow.reached.wait()
        draining = await begin_drain(leaving)
        late = await leaving.start([call(mock, "late")])
        assert (await staying.ended(late))["status"] == "COMPLETED"
        slow.release()
        await draining
        assert (await staying.ended(first))["status"] == "COMPLETED"
    assert [made["name"] for made in mock.tool_calls] == ["slow", "late", "next"]


async def test_sigterm_drains_tenuto_run(sqlite_db, tmp_path, mock):
    mock.tools["slow"] = slow = Held({})
    file = tmp_path / "workflow.json"
    file.write_text(json.dumps({"name": "two", "tasks": [call(mock, "slow"), call(mock, "next")]}))
    process = await asyncio.create_subprocess_exec(
        *TENUTO, "run", file, "--db", sqlite_db, env=clean_environment(), stderr=PIPE
    )
    await slow.reached.wait()
    process.terminate()
    await process.stderr.readuntil(b"Waiting for the calls in flight")
    slow.release()
    assert await process.wait() == 130
    async with Server(sqlite_db):
        await eventually(lambda: len(mock.tool_calls) == 2)
    assert [made["name"] for made in mock.tool_calls] == ["slow", "next"]


@pytest.mark.long
@pytest.mark.timeout(600)
async def test_no_call_is_repeated_through_ten_restarts(any_db, mock):
    """Model and tool calls take turns, and each boot finds every run with one to make."""
    made, turns = Counter(), RESTARTS // 2
    in_flight = 0

    async def slowly(*what):
        nonlocal in_flight
        made[what] += 1
        in_flight += 1
        await asyncio.sleep(CALL_SECONDS)
        in_flight -= 1

    async def think(body):
        job = next(m["content"] for m in body["messages"] if m["role"] == "user")
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        await slowly("model", job, turn)
        return "Done" if turn == turns else calls(("pay", {"job": job, "turn": turn}))

    async def pay(request):
        body = await request.json()
        await slowly("tool", body["job"], body["turn"])
        return {}

    mock.brain, mock.tools["pay"] = think, pay
    agent, stops, caught = config(once(mock, "pay")), [], 0
    async with ServerProcess(any_db, mock.env) as server:
        ids = await asyncio.gather(*(start(server, agent, prompt=f"job-{n}") for n in range(RUNS)))
        for restart in range(RESTARTS):
            # Every other signal comes while the node is still taking its tasks.
            await eventually(lambda least=1 if restart % 2 else RUNS: in_flight >= least, 60)
            caught, signalled = caught + in_flight, time.monotonic()
            assert await server.halt(signal.SIGTERM) == 0
            stops.append(time.monotonic() - signalled)
            await server.boot()
        await eventually(lambda: len(made) == RUNS * (2 * turns + 1), 120)
        runs = [await ended(server, id) for id in ids]
        tasks = [task for id in ids for task in (await server.get(f"/workflow/{id}"))["tasks"]]
    print(
        f"\n{RUNS} runs made {made.total()} calls, {made.total() - len(made)} of them repeats. "
        f"{caught} were in flight at a signal. The longest stop took {max(stops):.1f} s"
    )
    assert set(made.values()) == {1}
    assert {run["status"] for run in runs} == {"COMPLETED"}
    assert {task["status"] for task in tasks} == {"COMPLETED"}
    assert "HUMAN" not in {task["taskType"] for task in tasks}
