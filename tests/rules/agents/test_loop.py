"""How a run ends, how it is steered, and what it stores."""

import json

from tests.support.agents import Held, config, ended, http, human, last_said, run, start, worker
from tests.support.mock import calls
from tests.support.servers import Server


async def test_stop_lets_a_call_finish_and_starts_no_other(server, mock):
    mock.script(reply := Held(calls(("web", {}))))
    id = await start(server, config(http(mock, "web")))
    await reply.reached.wait()
    await server.post(f"/agent/{id}/stop", {})
    assert not (await server.get(f"/agent/{id}/status"))["isComplete"]
    assert (await server.send("POST", f"/agent/{id}/signal", {"message": "Hi"})).status == 409
    reply.release()
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"
    assert mock.tool_calls == []


async def test_stop_waits_for_no_person_and_no_absent_worker(server, mock):
    mock.script(calls(("ask", {}), ("work", {})), calls(("web", {})))
    for agent in (config(human(), worker("work")), config(http(mock, "web", gated=True))):
        id = await start(server, agent)
        await server.agent(id)
        await server.post(f"/agent/{id}/stop", {})
        assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"
    assert await server.get("/tasks/poll/batch/work", timeout=1) == mock.tool_calls == []


async def test_early_signals_are_each_seen_once_even_across_a_restart(server, mock):
    mock.script(first := Held("Never sent"), "Too soon", "Noted")
    id = await start(server, config())
    for message in ("One", "Two"):
        await server.post(f"/agent/{id}/signal", {"message": message})
    await first.reached.wait()
    await server.restart()
    assert (await ended(server, id))["output"]["result"] == "Noted"
    assert [m["content"] for m in mock.requests[-1]["messages"]] == ["Go", "Too soon", "One", "Two"]


async def test_a_signal_that_could_not_be_seen_is_refused(server, mock):
    mock.script(reply := Held("Done"))
    id = await start(server, config(maxTurns=1))
    signal = ("POST", f"/agent/{id}/signal", {"message": "Hi"})
    assert (await server.send(*signal)).status == 409
    reply.release()
    await ended(server, id)
    assert (await server.send(*signal)).status == 409
    assert last_said(mock.requests[-1]) == "Go"


async def test_the_deadline_ends_a_run_that_waits_for_a_person_or_a_model(server, mock):
    mock.script(calls(("ask", {})), Held("Late"))
    waiting = await start(server, config(human(), timeoutSeconds=1))
    await server.agent(waiting)
    working = await start(server, config(timeoutSeconds=600), timeoutSeconds=1)
    for id in (waiting, working):
        assert (await ended(server, id))["status"] == "TIMED_OUT"
        assert (await server.send("POST", f"/agent/{id}/respond", {"response": "x"})).status == 409


async def test_storage_is_linear_in_turns_and_status_stays_small(tmp_path, mock):
    mock.tools["web"] = lambda _: "x" * 5000

    async def stored(turns):
        mock.script(*[calls(("web", {}))] * turns, "Done")
        folder = tmp_path / str(turns)
        folder.mkdir()
        async with Server(folder / "tenuto.db", mock.env) as server:
            status = await run(
                server, config(http(mock, "web"), maxTurns=200), prompt="p" * 400_000
            )
        assert status["output"]["result"] == "Done"
        assert len(json.dumps(status)) < 1000
        return sum(file.stat().st_size for file in folder.iterdir())

    fifty, hundred = await stored(50), await stored(100)
    assert 5000 < (hundred - fifty) / 50 < 12_000
    assert hundred < 2_500_000
