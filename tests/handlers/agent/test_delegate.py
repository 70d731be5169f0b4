"""Single invocations, against the real runtime, with the clock and the faults in our hands."""

import pytest

from tenuto.handlers.agent.conductor import ConductorAgentDelegate, wall_clock
from tenuto.model.agent_client import run_id_for
from tenuto.model.errors import NotFoundError, UnavailableError
from tenuto.model.handlers import TaskContext, invoke
from tenuto.model.tasks import Task
from tests.handlers.agent.scenes import ASKER, HELPER, TERMINAL, Held, asks, never, run_count

DAY = 86_400_000
DOWN = UnavailableError("The runtime is down")


class Faulty:
    """The real client, but each operation first raises the faults that are queued for it."""

    def __init__(self, client):
        self.client, self.faults, self.calls = client, {}, []

    def __getattr__(self, operation):
        async def call(*args, **options):
            self.calls.append(operation)
            if self.faults.get(operation):
                raise self.faults[operation].pop()
            return await getattr(self.client, operation)(*args, **options)

        return call


class Host:
    """Invokes the delegate on one task, and keeps its output in between."""

    def __init__(self, server):
        self.client, self.ahead_ms = Faulty(server.app.services.agents("test")), 0
        self.delegate = ConductorAgentDelegate(self.client, lambda: wall_clock() + self.ahead_ms)
        inputs = {"agentConfig": HELPER, "prompt": "Help"}
        self.task = Task("task-1", "AGENT", "flow", "agent", input_data=inputs)

    @property
    def context(self):
        return TaskContext(self.task.identity, {}.get)

    async def invoke(self, **inputs):
        self.task.input_data |= inputs
        result = await invoke(self.delegate, self.task, self.context)
        self.task.output_data = result.output_data
        return result

    async def run_status(self):
        return (await self.client.client.status(self.task.output_data["executionId"])).status


@pytest.fixture
def host(server, mock):
    mock.brain = never
    return Host(server)


@pytest.mark.parametrize(
    ("iteration", "epoch", "key"),
    [(0, 0, "flow:agent:0"), (3, 0, "flow:agent:3"), (3, 2, "flow:agent:3:2")],
)
async def test_invariant_4_the_key_never_holds_the_task_id(host, iteration, epoch, key):
    host.task.iteration, host.task.epoch = iteration, epoch
    for task_id in ("attempt-1", "attempt-2"):
        host.task.task_id, host.task.output_data = task_id, {}
        output = (await host.invoke()).output_data
        assert output["executionId"] == run_id_for("helper", f"conductor-agent-{key}")


async def test_invariant_2_the_execution_id_is_saved_before_later_polls(host):
    host.client.faults["status"] = [DOWN]

    first, second = await host.invoke(), await host.invoke()

    assert first.status == "IN_PROGRESS"
    assert first.output_data["executionId"] == second.output_data["executionId"]
    assert host.client.calls == ["start", "status", "status"]


async def test_invariant_3_a_good_poll_resets_the_failures(host):
    counts = []
    for _ in range(2):
        host.client.faults["status"] = [DOWN] * 2
        for _ in range(3):
            counts.append((await host.invoke(maxPollFailures=3)).output_data["agentPollFailures"])

    assert counts == [1, 2, 0, 1, 2, 0]


@pytest.mark.parametrize(
    ("fault", "status"),
    [(DOWN, "IN_PROGRESS"), (NotFoundError("Gone"), TERMINAL), (KeyError("bug"), "FAILED")],
)
async def test_invariant_5_every_invocation_returns_a_complete_result(host, fault, status):
    saved = (await host.invoke()).output_data
    host.client.faults["status"] = [fault]

    result = await host.invoke()

    assert (result.workflow_instance_id, result.task_id) == ("flow", "task-1")
    assert result.status == status
    assert result.output_data | {"agentPollFailures": 0} == saved


async def test_a_refused_first_poll_keeps_the_execution_id(host):
    host.client.faults["status"] = [NotFoundError("Gone")]

    result = await host.invoke()

    assert result.reason_for_incompletion == "Conductor agent call failed: Gone"
    assert result.output_data["executionId"] == result.sub_workflow_id != ""


async def test_a_start_that_cannot_get_through_may_be_retried(host):
    host.client.faults["start"] = [DOWN]

    assert [(await host.invoke()).status for _ in range(2)] == ["FAILED", "IN_PROGRESS"]


@pytest.mark.parametrize(
    ("inputs", "cap"), [({}, 30), ({"maxPollFailures": 2}, 2), ({"maxPollFailures": 0}, 1)]
)
async def test_the_poll_failure_cap_fails_the_task_and_cancels_the_run(host, inputs, cap):
    host.client.faults["status"] = [DOWN] * cap

    results = [await host.invoke(**inputs) for _ in range(cap)]

    assert [result.status for result in results] == ["IN_PROGRESS"] * (cap - 1) + [TERMINAL]
    assert results[-1].reason_for_incompletion == (
        f"Conductor agent unreachable after {cap} consecutive poll failures: The runtime is down"
    )
    assert await host.run_status() == "TERMINATED"


async def test_giving_up_does_not_depend_on_the_cancel(host):
    host.client.faults = {"status": [DOWN], "cancel": [DOWN]}

    assert (await host.invoke(maxPollFailures=1)).status == TERMINAL


async def test_the_callback_is_the_poll_interval_but_never_past_the_deadline(host):
    async def callback(**inputs):
        return (await host.invoke(**inputs)).callback_after_seconds

    assert await callback() == 5
    assert await callback(pollIntervalSeconds=0) == 1
    assert await callback(pollIntervalSeconds=600) == 600
    assert 40 < await callback(maxDurationSeconds=60) <= 60


async def test_the_deadline_is_a_day_by_default(host):
    await host.invoke()
    host.ahead_ms = DAY - 60_000
    assert (await host.invoke()).status == "IN_PROGRESS"

    host.ahead_ms = DAY

    assert "max duration of 86400s" in (await host.invoke()).reason_for_incompletion
    assert await host.run_status() == "TERMINATED"


async def settle(host, server, mock, step):
    """Start a run, then let it end or pause while nobody looks."""
    reply = Held(step)
    mock.script(reply)
    run_id = (await host.invoke(agentConfig=ASKER)).sub_workflow_id
    reply.release()
    await server.agent(run_id)


@pytest.mark.parametrize("unlucky_polls", [0, 2])
@pytest.mark.parametrize(("step", "state"), [("Done", "completed"), (asks("?"), "input-required")])
async def test_a_run_that_settled_in_time_wins(host, server, mock, step, state, unlucky_polls):
    await settle(host, server, mock, step)
    host.ahead_ms, host.client.faults["status"] = 7 * DAY, [DOWN] * unlucky_polls

    result = await host.invoke()

    assert (result.status, result.output_data["state"]) == ("COMPLETED", state)


@pytest.mark.parametrize(("step", "left"), [("Done", "COMPLETED"), (asks("?"), "TERMINATED")])
async def test_a_run_that_settled_too_late_gives_no_answer(host, server, mock, step, left):
    await settle(host, server, mock, step)
    host.task.output_data["agentStartTime"] -= 2 * DAY

    result = await host.invoke()

    assert (result.status, result.output_data["state"]) == (TERMINAL, "working")
    assert not {"waiting", "text"} & result.output_data.keys()
    assert await host.run_status() == left


async def test_the_deadline_holds_while_the_runtime_is_unreachable(host):
    await host.invoke()
    host.ahead_ms, host.client.faults["status"] = DAY, [DOWN] * 30

    assert "exceeded max duration" in (await host.invoke()).reason_for_incompletion


async def test_invariant_1_a_repeated_resume_finds_the_time_of_its_answer(host, server, mock):
    await settle(host, server, mock, asks("Which city?"))
    run_id = host.task.output_data["executionId"]
    paused = await server.agent(run_id)
    host.task = Task("task-2", "AGENT", "flow", "resume")

    first = await host.invoke(executionId=run_id, prompt="Oslo")
    host.task.output_data, host.ahead_ms = {}, 60_000
    repeat = await host.invoke()

    assert first.output_data["agentStartTime"] >= paused["waitingSince"] > paused["startTime"]
    assert repeat.output_data == first.output_data


FOREIGN = {"framework": "vercel_ai", "rawConfig": {"id": "helper", "model": "mock"}}


@pytest.mark.parametrize("source", [{}, FOREIGN | {"agentConfig": None}])
async def test_a_start_that_comes_after_its_cancel_runs_nothing(host, server, mock, source):
    host.task.input_data |= source
    await host.delegate.cancel(host.task, host.context)

    result = await host.invoke()

    assert (result.status, result.output_data["agentName"]) == ("CANCELED", "helper")
    assert await run_count(server, status="RUNNING") == len(mock.requests) == 0
