"""Signals, an operator's pause and messages find their way down a tree."""

import pytest

from tenuto.services.agents import tree
from tenuto.services.workflows import commands
from tests.support.agents import ended, http, results, start, worker
from tests.support.mock import calls
from tests.support.teams import as_tool, asked_of, child, delegator

LISTEN = worker("listen", toolType="pull_workflow_messages")


async def waiting_tree(server, mock, tool, *bosses_tools):
    """The ids of a root and of its grandchild, which waits in `tool`."""
    mock.script(calls(("manager", {"request": "Go"})))
    mock.brain = delegator
    manager = child("manager", as_tool(child("clerk", tool)))
    id = await start(server, child("boss", as_tool(manager), *bosses_tools))
    return id, (await server.agent(id))["pendingTool"]["executionId"]


async def crash_before_passing_down(server, path, body=None, method="POST"):
    async def never_reached(*_):
        pass

    with pytest.MonkeyPatch.context() as patch:
        for module in (tree, commands):
            patch.setattr(module, "propagate", never_reached)
        patch.setattr(tree, "propagate_to", never_reached)
        await server.call(method, path, body)
    await server.restart()


def has_status(wanted):
    return lambda status: status["status"] == wanted


async def test_a_signal_cut_short_by_a_crash_is_heard_once_by_all(server, mock):
    id, clerk = await waiting_tree(server, mock, http(mock, "pay", gated=True))
    await crash_before_passing_down(server, f"/agent/{id}/signal", {"message": "Hurry"})
    await crash_before_passing_down(server, f"/workflow/{id}/pause", method="PUT")
    await server.agent(clerk, has_status("PAUSED"))  # so the orders have come all the way down
    await server.restart()
    await server.call("PUT", f"/workflow/{id}/resume")
    await server.post(f"/agent/{id}/respond", {"approved": True})
    await ended(server, id)
    for name in ("boss", "manager", "clerk"):
        assert str(asked_of(mock, name)[-1]["messages"]).count("Hurry") == 1


async def test_an_operators_pause_holds_the_whole_tree_until_the_resume(server, mock):
    id, clerk = await waiting_tree(server, mock, LISTEN)
    await server.call("PUT", f"/workflow/{id}/pause")
    await server.post(f"/workflow/{clerk}/messages", {"n": 1})
    held = await server.get(f"/workflow/{clerk}")
    assert (held["status"], len(held["tasks"])) == ("PAUSED", 2)
    await server.call("PUT", f"/workflow/{id}/resume")
    assert (await ended(server, id))["output"]["result"] == "boss is done"


async def test_a_resume_cut_short_by_a_crash_still_reaches_the_children(server, mock):
    id, clerk = await waiting_tree(server, mock, LISTEN)
    await server.call("PUT", f"/workflow/{id}/pause")
    await crash_before_passing_down(server, f"/workflow/{id}/resume", method="PUT")
    await server.post(f"/workflow/{clerk}/messages", {"n": 1})
    assert (await ended(server, id))["output"]["result"] == "boss is done"


@pytest.mark.parametrize("bosses_tools", [[], [LISTEN]])
async def test_a_message_to_the_root_goes_to_the_child_that_waits(server, mock, bosses_tools):
    id, _ = await waiting_tree(server, mock, LISTEN, *bosses_tools)
    await server.post(f"/workflow/{id}/messages", {"n": 1})
    await ended(server, id)
    [heard] = results(asked_of(mock, "clerk")[-1])
    assert [message["payload"] for message in heard["messages"]] == [{"n": 1}]
