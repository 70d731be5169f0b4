"""Why a run is not moving: each kind of cause, and the way down to it."""

import pytest

from tenuto.services.why.inquiry import MOST_CAUSES
from tests.support import agents
from tests.support.api import agent_task, eventually, task
from tests.support.commands import tenuto
from tests.support.mock import calls, failure
from tests.support.servers import Server, ServerProcess
from tests.support.workflows import fork, governed


async def causes(server, id, *kinds):
    """The run's causes, once they are of just these kinds."""

    async def check():
        found = (await server.get(f"/workflow/{id}/why"))["causes"]
        return tuple(cause["kind"] for cause in found) == kinds and found

    return await eventually(check)


async def take_advice(server, cause, body=None):
    method, path = cause["advice"].split()[-2:]
    await server.call(method, path.removeprefix("/api"), body)


def in_child(*tasks):
    definition = {"name": "inner", "tasks": list(tasks)}
    child = {"name": "inner", "workflowDefinition": definition}
    return task("child", "SUB_WORKFLOW", subWorkflowParam=child)


async def test_a_silent_stall_names_the_domain_that_is_polled(server):
    id = await server.start([task("work")])
    assert await server.get("/tasks/poll/batch/work", domain="blue", timeout=0) == []
    [cause] = await causes(server, id, "noWorker")
    assert cause["message"] == (
        "Nobody polls 'work' without a domain, but someone polls it in the domain 'blue'"
    )
    assert cause["details"] == {"queue": "work", "polledDomains": ["blue"]}


async def test_a_poll_of_long_ago_does_not_count(server):
    await server.get("/tasks/poll/batch/work", workerid="old", timeout=0)
    await server.get("/tasks/queue/polldata", taskType="work")
    await server.restart()
    id = await server.start([task("work")])
    await causes(server, id, "queued")
    now = server.app.engine.store.now
    server.app.engine.store.now = lambda: now() + 60_000
    [cause] = await causes(server, id, "noWorker")
    assert cause["message"].endswith("by 'old'")


async def test_a_worker_holds_one_task_and_a_limit_the_next(server):
    first, second = [await server.start([governed("work", concurrentExecLimit=1)]) for _ in "12"]
    await server.poll("work", workerid="ann")
    [working], [held] = (
        await causes(server, first, "working"),
        await causes(server, second, "limit"),
    )
    assert "'ann'" in working["message"] and working["timesOut"] > working["since"]
    assert held["message"] == "Held by the concurrentExecLimit of 1 on 'work'"


async def test_a_backoff_gives_its_error_and_its_end(server):
    id = await server.start([governed("work", retryCount=1, retryDelaySeconds=600)])
    await server.report(await server.poll("work"), "FAILED", reasonForIncompletion="Disk full")
    [cause] = await causes(server, id, "backoff")
    assert cause["details"] == {"attempt": 2, "error": "Disk full"}
    assert cause["until"] == cause["since"] + 600_000
    await take_advice(server, cause)
    await server.report(await server.poll("work"), "IN_PROGRESS", callbackAfterSeconds=600)
    assert "called back" in (await causes(server, id, "timer"))[0]["message"]


async def test_following_the_advice_ends_each_wait(server):
    waits = [
        task("nap", "WAIT", {"duration": "1h"}),
        task("gate", "WAIT"),
        task("mail", "PULL_WORKFLOW_MESSAGES"),
        task("review", "HUMAN", {"question": "Ship it?"}),
    ]
    id = await server.start(fork("all", *([wait] for wait in waits)))
    await server.call("PUT", f"/workflow/{id}/pause")
    found = await causes(server, id, "paused", "person", "message", "update", "timer")
    assert found[1]["message"] == "Waiting for a person: Ship it?"
    for cause in found:
        await take_advice(server, cause, {"response": {"ok": True}})
    [ended] = await causes(server, id, "ended")
    assert ended["message"] == "The run has ended as COMPLETED"


async def test_a_failed_run_gives_its_reason(server):
    id = await server.start([governed("work", retryCount=0)])
    await server.report(await server.poll("work"), "FAILED", reasonForIncompletion="Disk full")
    [cause] = await causes(server, id, "ended")
    assert "Disk full" in cause["message"]
    await take_advice(server, cause)
    await causes(server, id, "queued")


async def test_a_slow_model_and_then_its_refusal_are_seen_through_an_agent_task(server, mock):
    mock.script(held := agents.Held(failure(429, "Slow down", {"Retry-After": "50"})))
    id = await server.start([agent_task(agentConfig=agents.config(), prompt="Go")])
    await held.reached.wait()
    await server.task(id, "agent", lambda task: task.get("subWorkflowId"))
    assert "model" in (await causes(server, id, "working"))[0]["message"]
    held.release()
    [cause] = await causes(server, id, "backoff")
    assert "Slow down" in cause["message"]
    assert [hop["name"] for hop in cause["path"]] == ["test", "helper"]


async def test_a_team_waits_for_its_members_approval(server, mock):
    mock.script(calls(("refund", {"euros": 40})))
    member = agents.config(agents.worker("refund", approvalRequired=True), name="clerk")
    id = await agents.start(server, agents.config(strategy="sequential", agents=[member]))
    [cause] = await causes(server, id, "person")
    assert "Approve refund(" in cause["message"]
    assert [hop["name"] for hop in cause["path"]] == ["helper", "clerk"]


async def test_an_agent_task_left_to_workers_and_run_elsewhere(db, mock):
    async with Server(db, mock.env, remote_tasks=["AGENT"]) as server:
        id = await server.start([agent_task(name="helper", prompt="Go")])
        await causes(server, id, "noWorker")
        seen = {"executionId": "far-away", "state": "working"}
        resting = {"subWorkflowId": "far-away", "callbackAfterSeconds": 600}
        await server.report(await server.poll("AGENT"), "IN_PROGRESS", seen, **resting)
        assert "far-away" in (await causes(server, id, "remoteAgent"))[0]["message"]


async def test_a_wide_fork_is_cut_short_with_the_urgent_causes_kept(server):
    naps = ([task(f"nap{n}", "WAIT", {"duration": "1h"})] for n in range(MOST_CAUSES))
    id = await server.start(fork("all", *naps, [task("work")]))
    await causes(server, id, "noWorker", *["timer"] * (MOST_CAUSES - 1))
    assert (await server.get(f"/workflow/{id}/why"))["omitted"] == 1


async def test_the_command_keeps_a_question_from_the_terminal(server):
    id = await server.start([task("review", "HUMAN", {"question": "\x1b[2JShip?\nResume it"})])
    done = await tenuto("why", id, "--server", f"{server.url}/api")
    assert "  Waiting for a person: \\u001b[2JShip?\n    | Resume it\n" in done.stdout


@pytest.mark.full
async def test_the_command_finds_a_deep_cause_again_after_a_kill(any_db, mock):
    mock.script(calls(("lookup", {})), "Found")
    async with ServerProcess(any_db, mock.env) as server:
        env = {"CONDUCTOR_SERVER_URL": f"{server.url}/api"}
        config = agents.config(agents.worker("lookup"))
        id = await server.start([in_child(agent_task(agentConfig=config, prompt="Go"))])
        [before] = await causes(server, id, "noWorker")
        await server.restart()
        assert (await tenuto("why", id, "--json", env=env)).output["causes"] == [before]
        await server.get("/tasks/poll/batch/lookup", domain="blue", timeout=0)
        shown = (await tenuto("why", id, env=env)).stdout
        assert "test: child > inner: agent > helper: " in shown and "domain 'blue'" in shown
        assert "nothing" in (await tenuto("why", "nothing", env=env)).error
        await server.report(await server.poll("lookup"))
        await causes(server, id, "ended")


async def test_a_call_that_waits_to_be_reported_on(server, mock):
    request = {"uri": f"{mock.url}/tool/export", "method": "POST"}
    id = await server.start([task("export", "HTTP", request, asyncComplete=True)])
    [cause] = await causes(server, id, "update")
    await take_advice(server, cause, {})
    await causes(server, id, "ended")
