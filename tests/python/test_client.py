"""One suite for the client: embedded on each database, and against a server."""

import asyncio
import sys
from subprocess import PIPE

import aiohttp
import pytest

import tenuto
from tenuto import Agent, SyncTenuto, Tenuto, TenutoError
from tenuto.model.roles import Role
from tenuto.testing import Script, call
from tests.support import support_app
from tests.support.api import eventually, task
from tests.support.servers import Server, ServerProcess, clean_environment
from tests.support.support_app import DONE, look_up, refund, support

STATE = {"customer": 7}


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.full), "server"])
def kind(request):
    return request.param


@pytest.fixture
def database(request, kind):
    return request.getfixturevalue("postgres_db" if kind == "postgres" else "sqlite_db")


@pytest.fixture
async def where(kind, database):
    if kind == "server":
        async with Server(database) as server:
            yield server.url
    else:
        yield database


async def test_a_refund_is_approved_and_read_back_by_a_later_client(where):
    async with Tenuto(where, agents=[support]) as t:
        run = await t.start(support, "Refund A-1042", session="s-1", state=STATE)
        asked = []
        while pause := await run.next_pause():
            asked += [(each.name, each.args) for each in pause.calls]
            assert [each.id for each in await t.inbox()] == [pause.id]
            await pause.approve()
        assert asked == [("refund", {"order": "A-1042", "amount": 40})]
        assert await run.result() == DONE
    async with Tenuto(where) as t:
        run = await t.attach(support, run.id)
        events = [event async for event in run.events()]
        results = [e.result for e in events if isinstance(e, tenuto.ToolReturned)]
        assert results == [{"id": "A-1042", "customer": 7}, "Paid 40 for A-1042"]
        text = "".join(e.text for e in events if isinstance(e, tenuto.TextDelta))
        assert type(DONE).model_validate_json(text) == DONE
        assert not any(isinstance(e, tenuto.Paused) for e in events)
        assert events[-1] == tenuto.Ended(run.id)
        first, _, last = await run.model_requests()
        assert [tool.name for tool in first.tools] == ["look_up", "refund"]
        assert first.messages[-1].message == "Refund A-1042"
        assert "Paid 40" in last.messages[-1].message
        assert len((await run.usage())["runs"][0]["tasks"]) == 3
        assert [r["executionId"] for r in (await t.search(support)).results] == [run.id]
        assert (await t.conversation("s-1"))["runs"][0]["executionId"] == run.id
        await t.forget("s-1")
        assert (await t.conversations())["totalHits"] == 0
        with pytest.raises(TenutoError, match="not of 'other'"):
            await t.attach(support.replace(name="other"), run.id)


async def test_each_way_of_ending_with_an_agent_that_was_not_listed(where, caplog):
    gated = support.replace(model=Script(call(refund, order="A-1042", amount=40), DONE))
    async with Tenuto(where) as t:
        waiting = asyncio.create_task(t.run(gated, "Refund A-1042"))
        await eventually(lambda: "waits for a person (refund)" in caplog.text)
        [pause] = await t.inbox()
        await pause.approve()
        assert await waiting == DONE

        run = await t.start(gated, "Refund")
        async for event in run.events():
            if isinstance(event, tenuto.Paused):
                await event.pause.reject("Too much")
        with pytest.raises(tenuto.RunRejectedError, match="Too much"):
            await run.result()

        run = await t.start(gated, "Refund")
        pause = await run.next_pause()
        await pause.decide({pause.calls[0].id: {"order": "A-1042", "amount": 5}})
        assert await run.result() == DONE
        assert "Paid 5 " in (await run.model_requests())[-1].messages[-2].message

        run = await t.start(gated, "Refund", idempotency_key="k")
        assert (await t.start(gated, "Refund", idempotency_key="k")).id == run.id
        await run.cancel("Changed my mind")
        with pytest.raises(tenuto.RunCancelledError, match="Changed my mind"):
            await run.result()

        with pytest.raises(tenuto.OutOfTurnsError):
            await t.run(support.replace(max_turns=1), "Refund", state=STATE)
        with pytest.raises(tenuto.RunFailedError, match=r"(?i)script"):
            await t.run(support.replace(model=Script(call(look_up, order="A"))), "?", state=STATE)

        other = tenuto.tool(name="refund")(lambda: "another function")
        with pytest.raises(TenutoError, match=r"already serves 'support\.refund'"):
            await t.start(support.replace(tools=[other]), "Refund")


async def test_a_question_takes_an_answer_and_no_approval():
    model = Script(call("ask", question="How many?"), "Thanks")
    asker = Agent("asker", model=model, tools=[tenuto.Human("ask")])
    async with Tenuto() as t:
        run = await t.start(asker, "Go")
        pause = await t.pause((await run.next_pause()).id)
        with pytest.raises(TenutoError, match="use `answer`"):
            await pause.approve()
        await pause.answer(4217)
        assert await run.result() == "Thanks"
        assert "4217" in (await run.model_requests())[-1].messages[-1].message


async def test_every_wait_on_an_unserved_task_raises_and_the_run_is_kept(db):
    def pack():
        return "packed"

    packer = Agent("packer", model=Script(call("pack"), "Sent"), tools=[tenuto.WorkerTool("pack")])

    async def read_all(run):
        return [event async for event in run.events()]

    async with Tenuto(db) as t:
        run = await t.start(packer, "Go")
        workflow = t.run({"name": "packing", "tasks": [task("pack")]})
        waits = run.result(), run.next_pause(), read_all(run), workflow
        for error in await asyncio.gather(*waits, return_exceptions=True):
            assert isinstance(error, tenuto.UnservedTaskError)
            assert "'pack'" in error.reason
    async with Tenuto(db, [pack]) as t:
        assert await (await t.attach(packer, run.id)).result() == "Sent"


async def test_a_start_whose_reply_is_lost_makes_one_run(sqlite_db):
    """The connection is cut once the server has answered the first of each kind of start."""
    to_lose = [b"POST /api/agent/start", b"POST /api/workflow "]

    async def relay(reader, writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
        losing = []

        async def forward():
            while sent := await reader.read(65536):
                if to_lose and sent.startswith(to_lose[0]):
                    losing.append(to_lose.pop(0))
                server_writer.write(sent)
            server_writer.close()

        forwarding = asyncio.create_task(forward())
        while (reply := await server_reader.read(65536)) and not losing:
            writer.write(reply)
        writer.close()
        await forwarding

    async with Server(sqlite_db) as server:
        port = int(server.url.rpartition(":")[2])
        proxy = await asyncio.start_server(relay, "127.0.0.1", 0)
        async with proxy, Tenuto(f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}") as t:
            assert await t.run(Agent("greeter", model=Script("Hello")), "Hi") == "Hello"
            await t.start({"name": "asking", "tasks": [task("ask", "HUMAN")]})
            assert not to_lose
            assert (await t.search("greeter")).total_hits == len(await t.inbox()) == 1


async def test_a_server_needs_a_login_and_an_embedded_node_does_not(sqlite_db, monkeypatch):
    async with Server(sqlite_db) as server:
        key, secret = await server.app.services.keys.create("shop", Role("admin"))
        with pytest.raises(TenutoError, match="CONDUCTOR_AUTH_KEY"):
            await Tenuto(server.url).__aenter__()
        monkeypatch.setenv("CONDUCTOR_AUTH_KEY", key.id)
        monkeypatch.setenv("CONDUCTOR_AUTH_SECRET", secret)
        async with Tenuto(f"{server.url}/api") as t:
            assert await t.inbox() == []
    async with Tenuto(sqlite_db, port=0) as t, aiohttp.ClientSession() as http:
        assert await t.inbox() == []
        assert (await http.get(f"{t.url}/api/inbox")).status == 401


async def test_the_synchronous_form_works_inside_a_running_loop_and_serves_the_console():
    with SyncTenuto(port=0) as t:
        run = t.start(support, "Refund A-1042", state=STATE)
        assert run.next_pause().calls[0].name == "refund"
        async with aiohttp.ClientSession() as http:
            page = await http.get(t.url)
            assert (page.status, page.content_type) == (200, "text/html")
        for event in run.events():
            if isinstance(event, tenuto.SyncPaused):
                event.pause.approve()
        assert t.attach(support, run.id).result() == DONE
    with pytest.raises(TenutoError, match="closed"):
        run.status()


def test_the_synchronous_form_has_every_member():
    def members(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert members(Tenuto) - members(SyncTenuto) == {"agents", "url"}
    assert members(tenuto.Run) == members(tenuto.SyncRun)
    assert members(tenuto.Pause) == members(tenuto.SyncPause)


@pytest.mark.full
@pytest.mark.parametrize("during", ["pause", "tool"])
async def test_a_run_outlasts_a_kill_of_the_users_process(where, during, tmp_path):
    ledger = tmp_path / "ledger"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, support_app.__file__, str(where), str(ledger), during),
        env=clean_environment(STALL="1"),
        stdout=PIPE,
    )
    try:
        run_id = (await process.stdout.readline()).decode().strip()
        assert run_id
        if during == "tool":
            await eventually(lambda: ledger.exists() and ledger.read_text())
    finally:
        process.kill()
        await process.wait()
    async with Tenuto(where) as t:
        run = await t.attach(support, run_id)
        pause = await run.next_pause()
        if during == "pause":
            await pause.approve()
        else:  # an approved call is not repeated unless a person says that it had no effect
            assert (pause.kind, len(ledger.read_text().split())) == ("unknown_outcome", 1)
            await pause.answer({"happened": False})
        assert await run.result() == DONE
    keys = ledger.read_text().split()
    assert keys == [keys[0]] * (2 if during == "tool" else 1)


@pytest.mark.full
async def test_waits_and_functions_outlast_a_kill_of_the_server(sqlite_db):
    async with ServerProcess(sqlite_db) as server, Tenuto(server.url) as t:
        run = await t.start(support, "Refund A-1042", state=STATE)
        result, called = asyncio.create_task(run.result()), []
        async for event in run.events():
            if isinstance(event, tenuto.Paused):
                await server.halt()
                await asyncio.gather(event.pause.approve(), server.boot())
            elif isinstance(event, tenuto.ToolCalled):
                called.append(event.name)
        assert (called, await result) == (["look_up", "refund"], DONE)
