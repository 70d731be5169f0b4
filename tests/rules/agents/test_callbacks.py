"""Callbacks: their order, what each is told, and what happens when one does not answer."""

from tests.support.agents import config, ended, http, start
from tests.support.mock import calls, reply


def watched(positions, *tools):
    callbacks = [{"position": p, "taskName": f"helper_{p}"} for p in dict.fromkeys(positions)]
    return config(*tools, callbacks=callbacks)


async def test_each_callback_holds_the_run_at_its_position(server, mock):
    mock.script(calls(("web", {}), ("web", {})), reply({"content": "Do"}, "length"), "ne")
    mock.tools["web"] = lambda _: {}
    turn = ["before_model", "after_model"]
    order = ["before_agent", *turn, "before_tool", "after_tool", *turn, *turn, "after_agent"]
    id = await start(server, watched(order, http(mock, "web")))
    told, calls_made = [], []
    for position in order:
        task = await server.poll(f"helper_{position}")
        assert position in task["referenceTaskName"]
        [value] = task["inputData"].values()
        told.append(value if isinstance(value, str) else len(value))
        calls_made.append(len(mock.requests) + len(mock.tool_calls))
        await server.report(task, output={"result": "Not acted on"})
    assert told == [1, 1, "", 2, 4, 4, "Do", 6, "ne", "Done"]
    assert calls_made == [0, 0, 1, 1, 3, 3, 4, 4, 5, 5]
    assert (await ended(server, id))["output"]["result"] == "Done"


async def test_a_failed_callback_fails_the_run_and_a_retry_asks_it_again(server, mock):
    mock.script("Done")
    id = await start(server, watched(["before_model"]))
    await server.report(await server.poll("helper_before_model"), "FAILED_WITH_TERMINAL_ERROR")
    status = await ended(server, id)
    assert status["status"] == "FAILED"
    assert "helper_before_model" in status["reasonForIncompletion"]
    await server.post(f"/workflow/{id}/retry")
    task = await server.poll("helper_before_model")
    assert not mock.requests
    await server.report(task, output={})
    assert (await ended(server, id))["output"]["result"] == "Done"


async def test_a_stop_waits_for_no_absent_callback_and_calls_no_model(server, mock):
    id = await start(server, watched(["before_model", "after_agent"]))
    await server.post(f"/agent/{id}/stop")
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"
    assert not mock.requests
