"""What is particular to the handler inside the server: wakes, restarts and the switch."""

import pytest

from tenuto.engine.notifications import state_changed
from tenuto.model.tasks import TaskStatus
from tests.handlers.agent.scenes import (
    TERMINAL,
    Held,
    never,
    outcome,
    refunder,
    refunds,
    resuming,
    run_count,
    starting,
    under_way,
)
from tests.support.api import by_ref, eventually
from tests.support.mock import failure
from tests.support.servers import Server


@pytest.mark.parametrize("spec", [starting(), resuming("yes", "some-run", "agent")])
async def test_the_exact_error_when_the_runtime_is_off(db, spec):
    async with Server(db, agents=False) as server:
        task = await outcome(server, spec)

    assert (task["status"], task["retryCount"]) == (TERMINAL, 0)
    assert task["reasonForIncompletion"] == (
        "Conductor agents require the embedded agentspan runtime (agentspan.embedded=true)"
    )


async def test_the_first_retry_is_due_in_two_seconds_by_default(server, mock):
    """This is the server's policy, not the handler's: with no TaskDef, Conductor never retries."""
    mock.script(failure(401))
    workflow_id = await server.start([starting()])

    retry = await server.task(workflow_id, "agent", lambda task: task["retryCount"] == 1)

    assert retry["startDelayInSeconds"] == 2


async def test_a_fast_reply_waits_for_no_poll_interval(server, mock):
    mock.script(refunds(40), "Refunded")
    specs = [starting(agentConfig=refunder(mock)), resuming("yes")]
    for spec in specs:
        spec["inputParameters"]["pollIntervalSeconds"] = 3600

    assert (await outcome(server, *specs))["outputData"]["text"] == "Refunded"


async def test_polling_alone_finishes_the_task_when_every_wake_is_lost(server, mock, monkeypatch):
    answer, notifications = Held("Done"), server.app.engine.notifications
    mock.script(answer)
    workflow_id = await server.start([starting()])
    wake = state_changed((await under_way(server, workflow_id))["executionId"])
    send, lost = notifications.send, []

    def lossy(topics):
        lost.extend(topic for topic in topics if topic == wake)
        send([topic for topic in topics if topic != wake])

    monkeypatch.setattr(notifications, "send", lossy)
    answer.release()

    assert (await server.ended(workflow_id))["output"]["text"] == "Done"
    assert lost


async def test_invariant_1_the_start_time_survives_a_restart(server, mock):
    mock.script(never, "Done")
    workflow_id = await server.start([starting()])
    before = await under_way(server, workflow_id)
    await eventually(lambda: mock.requests)

    await server.restart()

    after = (await server.ended(workflow_id))["output"]
    assert after["text"] == "Done"
    assert after["agentStartTime"] == before["agentStartTime"]
    assert await run_count(server) == 1


async def test_one_answer_used_twice_by_a_resume_that_is_run_again(server, mock, monkeypatch):
    mock.script(refunds(40), refunds(9000))
    paused = await outcome(server, starting(agentConfig=refunder(mock)))
    run_id, handler = paused["subWorkflowId"], server.app.engine.node.handlers["AGENT"]
    run = handler.run

    async def deliver_and_save_nothing(task, context):
        assert (await run(task, context)).status is not TaskStatus.FAILED
        await never()

    monkeypatch.setattr(handler, "run", deliver_and_save_nothing)
    workflow_id = await server.start([resuming("yes", run_id)])
    await server.agent(run_id, lambda status: "9000" in status.get("text", ""))

    await server.restart()

    resumed = by_ref(await server.ended(workflow_id))["resume"]
    assert resumed["pollCount"] == 2
    assert resumed["outputData"]["pendingTool"]["parameters"] == {"amount": 9000}
    assert [call["body"] for call in mock.tool_calls] == [{"amount": 40}]
