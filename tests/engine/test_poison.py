"""One bad run, task or handler ends with a reason, and harms no other."""

import asyncio
from functools import partial

import pytest

from tenuto.model.errors import InvalidError
from tenuto.model.tasks import TaskStatus
from tenuto.rules.tasks import claims
from tenuto.rules.workflows import interpreter
from tests.support.api import eventually, task
from tests.support.faults import Faulty
from tests.support.servers import Server


class Handler:
    def __init__(self, run):
        self.run = run


@pytest.fixture(autouse=True)
def _quiet(caplog):
    """These faults log half characters, which pytest-xdist cannot carry in a report."""
    caplog.set_level("CRITICAL", "tenuto")


async def succeed(task, context):
    return task.result(TaskStatus.COMPLETED)


def break_rules(monkeypatch, when):
    decide = interpreter.decide

    def broken(run):
        if run.input.get("poison") and when(run):
            raise RuntimeError("a bug \ud83d")
        decide(run)

    monkeypatch.setattr(interpreter, "decide", broken)


async def test_a_run_that_breaks_the_rules_fails_alone(db, monkeypatch):
    break_rules(monkeypatch, lambda run: run.unhandled)
    async with Server(db, functions={"work": Handler(succeed)}) as server:
        bad = await server.start([task("work")], {"poison": True})
        good = await server.start([task("work")])
        assert "RuntimeError: a bug" in (await server.ended(bad))["reasonForIncompletion"]
        assert (await server.ended(good))["status"] == "COMPLETED"


async def test_a_run_that_breaks_when_polled_does_not_block_its_queue(server, monkeypatch):
    break_rules(monkeypatch, lambda run: run.is_live and run.tasks and run.tasks[1].poll_count)
    bad = await server.start([task("work")], {"poison": True})
    good = await server.start([task("work")])
    assert (await server.poll("work"))["workflowInstanceId"] == good
    assert (await server.ended(bad))["status"] == "FAILED"


async def test_a_task_that_cannot_be_handed_out_does_not_block_its_queue(server):
    bad, good = [await server.start([task("work")]) for _ in range(2)]

    def view(run, record):
        if run.id == bad:
            raise InvalidError("A secret is not set")
        return run.id

    async with server.app.engine.queues.poll("work", 1, 1, "worker", view) as handed_out:
        assert handed_out == [good]
    assert "A secret is not set" in (await server.ended(bad))["reasonForIncompletion"]


async def return_nothing(task, context):
    return None


async def await_something_cancelled(task, context):
    future = asyncio.Future()
    future.cancel()
    await future


async def return_what_json_cannot_hold(task, context):
    return task.result(TaskStatus.COMPLETED, {"half": "\ud83d"})


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (return_nothing, "NoneType"),
        (await_something_cancelled, "CancelledError"),
        (return_what_json_cannot_hold, "surrogates"),
    ],
)
async def test_a_handler_that_breaks_its_contract_fails_the_run(db, run, cause):
    async with Server(db, functions={"work": Handler(run)}) as server:
        ended = await server.ended(await server.start([task("work")]))
    assert ended["status"] == "FAILED"
    assert cause in ended["reasonForIncompletion"]


async def test_data_that_the_store_refuses_spoils_no_other_change_in_its_batch(db):
    shared = []

    async def refuse_poison(store, batch):
        await asyncio.sleep(0.02)
        if any(b"poison" in change.input for change in batch):
            shared.append(len(batch))
            raise InvalidError("The store refuses this")
        return await store.commit(batch)

    async with Server(db, wrap=Faulty(refuse_poison).wrap) as server:
        start = {"workflowDef": {"name": "test", "tasks": [task("work")]}}
        words = ["fine"] * 5 + ["poison"] + ["fine"] * 5
        replies = await asyncio.gather(
            *(server.send("POST", "/workflow", start | {"input": {"w": w}}) for w in words)
        )
    assert [reply.status for reply in replies] == [200] * 5 + [400] + [200] * 5
    assert max(shared) > 1


async def test_a_task_that_keeps_taking_its_server_down_is_failed(db, monkeypatch):
    monkeypatch.setattr(claims, "MOST_CLAIMS_LOST", 3)
    entered = []

    async def never_return(task, context):
        entered.append(task.task_id)
        await asyncio.Future()

    async with Server(db, functions={"work": Handler(never_return)}) as server:
        id = await server.start([task("work", retryCount=0)])
        for boots in (1, 2, 3):
            await eventually(partial(lambda count: len(entered) == count, boots))
            await server.restart()
        assert "died 3 times" in (await server.ended(id))["reasonForIncompletion"]
    assert len(entered) == 3


async def test_a_broken_observer_does_not_fail_a_committed_step(server):
    with server.app.engine.observed_by(lambda run, tasks: 1 / 0):
        id = await server.start([task("work")])
    assert (await server.poll("work"))["workflowInstanceId"] == id
