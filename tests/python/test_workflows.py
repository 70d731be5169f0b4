"""Workflows as Python functions, embedded and against a server."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import pytest
from pydantic import BaseModel

import tenuto
from tenuto.testing import Script, call
from tests.support.api import eventually
from tests.support.servers import Server, ServerProcess


class Note(BaseModel):
    day: date


@dataclass
class Page:
    url: str
    size: tuple[int, int]


class SoldOutError(LookupError):
    def __init__(self, item, *, left):
        super().__init__(f"No {item}")
        self.left = left


def fetch(url: str) -> Page:
    return Page(url, (1, 2))


@tenuto.tool(approval=True)
def look() -> str:
    return "seen"


def reviewing():
    script = Script(call(look), Note(day=date(2030, 1, 2)))
    reader = tenuto.Agent("reader", model=script, tools=[look], output=Note)

    @tenuto.workflow
    async def double(flow, n: int) -> int:
        return await flow.step(lambda: n * 2)

    @tenuto.workflow
    async def review(flow, urls: list[str], n: int = 4) -> tuple[list[Page], Note, Note, int]:
        pages = await asyncio.gather(*(flow.step(fetch, url) for url in urls))
        note = await flow.agent(reader, pages[0].url)
        assert await flow.ask("Publish?", bool)
        await flow.sleep(0.01)
        return pages, note, await flow.receive(Note), await flow.child(double, n)

    return review


async def see_through(t, review):
    run = await t.start(review, ["${workflow.secrets.KEY}", "b"])
    await run.send(Note(day=date(2031, 1, 1)))
    await (await run.next_pause()).approve()
    question = await run.next_pause()
    assert question.question == "Publish?"
    await question.answer(True)
    assert await run.result() == (
        [Page("${workflow.secrets.KEY}", (1, 2)), Page("b", (1, 2))],
        Note(day=date(2030, 1, 2)),
        Note(day=date(2031, 1, 1)),
        8,
    )
    return run


@pytest.mark.parametrize("connected", [False, pytest.param(True, marks=pytest.mark.full)])
async def test_every_kind_of_call_is_an_ordinary_task(db, connected):
    review = reviewing()
    async with (
        Server(db) as s,
        tenuto.Tenuto(s.url if connected else None, workflows=[review]) as t,
    ):
        run = await see_through(t, review)
        tasks = (await t.get(run.id))["tasks"]
    assert [task["referenceTaskName"] for task in tasks] == [
        *("flow", "fetch_1", "fetch_2", "reader_3", "ask_4", "sleep_5", "receive_6", "double_7")
    ]
    assert {task["status"] for task in tasks} == {"COMPLETED"}


async def test_a_failure_keeps_its_class_and_retries_share_a_key():
    keys = []

    def buy(context: tenuto.Context, item):
        keys.append(context.idempotency_key)
        raise SoldOutError(item, left=0)

    @tenuto.workflow
    async def shop(flow):
        try:
            await flow.options(retries=1).step(buy, "tea")
        except SoldOutError as error:
            return [str(error), error.left, isinstance(error, tenuto.StepError)]

    async with tenuto.Tenuto() as t:
        assert await t.run(shop) == ["No tea", 0, True]
    assert keys == [keys[0]] * 2


async def test_order_time_and_chance_repeat_and_a_timeout_cancels():
    seen, stopped = [], []

    async def after(seconds):
        await asyncio.sleep(seconds)
        return seconds

    async def hang():
        try:
            await asyncio.Future()
        finally:
            stopped.append(True)

    @tenuto.workflow
    async def race(flow):
        async def one(n):
            return await flow.step(after, n / 500), flow.random.random()

        order = [await each for each in asyncio.as_completed([one(n) for n in range(9, 0, -1)])]
        order += [await e for e in asyncio.as_completed({flow.step(abs, n) for n in range(9)})]
        with suppress(TimeoutError):
            async with asyncio.timeout(0.05), asyncio.TaskGroup() as group:
                group.create_task(flow.step(hang))
        seen.append((order, flow.now(), flow.uuid()))
        await flow.ask("Go on?")

    async def holds_no_coroutine():
        return not race._host.replays

    async with tenuto.Tenuto() as t:
        run = await t.start(race)
        pause = await run.next_pause()
        await eventually(holds_no_coroutine)
        assert "Go on?" in str((await t._app.services.why(run.id)).causes)
        await pause.answer("yes")
        await run.result()
    assert len(seen) >= 2
    assert seen == [seen[0]] * len(seen)
    assert stopped == [True]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"url": "b"}, r'fetch \{"args":\["a"\]\}, but .* asks for edited.fetch \{"args":\["b"\]'),
        ({"step": len}, "was edited.fetch .* asks for edited.len"),
        ({"step": None}, "was edited.fetch .* returns before it"),
    ],
)
async def test_changed_code_stops_the_run_until_it_is_rolled_back(change, shown):
    code = original = {"step": fetch, "url": "a"}

    @tenuto.workflow
    async def edited(flow):
        with suppress(Exception):
            page = await flow.step(code["step"], code["url"]) if code["step"] else 1 / 0
            return page.url + await flow.ask("And?")

    async with tenuto.Tenuto() as t:
        run = await t.start(edited)
        pause = await run.next_pause()
        code = original | change
        await pause.answer("!")
        with pytest.raises(tenuto.RunFailedError, match=shown):
            await run.result()
        code = original
        await run.retry()
        assert await run.result() == "a!"


async def test_retry_redoes_only_the_uncaught_failure_and_rerun_all_after_a_step():
    calls, broken = [], {"caught", "fatal"}

    def work(name):
        calls.append(name)
        if name in broken:
            raise OSError(2, name)
        return len(calls)

    @tenuto.workflow
    async def job(flow):
        with suppress(FileNotFoundError):
            await flow.step(work, "caught")
        return [await flow.step(work, "fine"), await flow.step(work, "fatal")]

    async with tenuto.Tenuto() as t:
        run = await t.start(job)
        with pytest.raises(tenuto.RunFailedError, match=r"FileNotFoundError: .* fatal"):
            await run.result()
        broken.clear()
        await run.retry()
        assert await run.result() == [2, 4]
        [fine] = [e for e in (await t.get(run.id))["tasks"] if e["referenceTaskName"] == "work_2"]
        body = {"reRunFromTaskId": fine["taskId"]}
        await t._connection.call("POST", "workflow", run.id, "rerun", body=body)
        assert await run.result() == [5, 6]
    assert calls == ["caught", "fine", "fatal", "fatal", "fine", "fatal"]


async def test_a_step_that_must_not_repeat_asks_after_it_is_cut_off(db):
    charges = []

    async def charge() -> int:
        charges.append(1)
        await asyncio.Future()

    @tenuto.workflow
    async def pay(flow) -> int:
        return await flow.options(on_unknown_outcome="ask").step(charge)

    async def has_charged():
        return charges

    async with tenuto.Tenuto(db, drain=0) as t:
        id = (await t.start(pay)).id
        await eventually(has_charged)
    async with tenuto.Tenuto(db, workflows=[pay]) as t:
        run = await t.attach(pay, id)
        await (await run.next_pause()).approve()
        await (await run.next_pause()).answer(7)
        assert await run.result() == 7
    assert charges == [1]


def closed(coroutine):
    coroutine.close()
    return coroutine


@pytest.mark.parametrize(
    ("wait", "reason"),
    [
        (lambda: asyncio.to_thread(print), "belong in a step"),
        (lambda: asyncio.Event().wait(), "not a task"),
        (lambda: next(iter(asyncio.as_completed({closed(asyncio.sleep(0))}))), "a list"),
    ],
)
async def test_what_cannot_repeat_stops_the_run(wait, reason):
    @tenuto.workflow
    async def odd(flow):
        with suppress(Exception):
            await wait()

    async with tenuto.Tenuto() as t:
        with pytest.raises(tenuto.RunFailedError, match=reason):
            await t.run(odd)


@pytest.mark.full
async def test_a_server_runs_it_by_name_and_as_a_sub_workflow(db, tmp_path):
    (tmp_path / "flows.py").write_text(
        "import tenuto\n"
        "clerk = tenuto.Agent('clerk', model='scripted/demo', credentials=['KEY'])\n"
        "@tenuto.workflow\n"
        "async def size(flow, text: str):\n"
        "    await flow.agent(clerk, text)\n"
        "    return await flow.step(len, text)\n"
    )
    task = {"name": "s", "taskReferenceName": "s", "type": "SUB_WORKFLOW"}
    task |= {"subWorkflowParam": {"name": "size"}, "inputParameters": {"text": "four"}}
    flags, env = ["--workers", "flows.py"], {"CONDUCTOR_SECRET_KEY": "k-123456"}
    async with ServerProcess(db, env, flags, tmp_path) as server, tenuto.Tenuto(server.url) as t:
        direct = await t.run("size", {"text": "abc"})
        assert direct["output"] == {"result": 3}
        assert (await t.run({"name": "outer", "tasks": [task]}))["output"]["result"] == 4
        assert "`text`" in (await t.run("size", {}))["reasonForIncompletion"]
        async with server.http.get(f"{server.url}/runs/{direct['workflowId']}") as page:
            assert "len_2" in await page.text()
