"""Usage across runs, and labels' budgets."""

import asyncio
import csv
import io

import pytest

from tenuto.cli.usage import write_csv
from tenuto.store import usage
from tests.support.agents import Held, config, ended, http, run, start
from tests.support.mock import USAGE, calls, failure
from tests.support.pauses import answer, next_pause
from tests.support.servers import Server, ServerProcess

TOKENS = USAGE["prompt_tokens"] + USAGE["completion_tokens"]
PRICED = {"prices": {"openai/test": {"input": 1000, "output": 1000}}}
COST = TOKENS / 1000
C7 = {"customer": "c-7"}


async def groups(server, by="customer", *fields, **query):
    found = (await server.get("/usage", groupBy=by, **query))["groups"]
    fields = fields or ("runs", "modelCalls", "totalTokens", "cost")
    return {group["value"]: tuple(group[field] for field in fields) for group in found}


async def test_totals_count_each_call_once_and_outlast_their_runs(any_db, mock):
    mock.script(calls(("look", {})), "Seen", "Forked", "Unpriced", "Nobody's")
    async with Server(any_db, mock.env) as server:
        id = await start(server, config(http(mock, "look"), **PRICED), labels=C7 | {"team": "a"})
        await ended(server, id)
        fork = await server.post(f"/agent/{id}/fork", {"at": "call_1_0", "result": "Else"})
        await ended(server, fork["executionId"])
        await run(server, config(name="other"), labels={"customer": "<b>,8"})
        await run(server, config(**PRICED))
        await server.call("DELETE", f"/workflow/{id}/remove")
        await server.restart()
        expected = {
            "<b>,8": (1, 1, TOKENS, None),
            "c-7": (2, 3, 3 * TOKENS, pytest.approx(3 * COST)),
            None: (1, 1, TOKENS, COST),
        }
        assert await asyncio.gather(groups(server), groups(server)) == [expected] * 2
        assert await groups(server, "agent", "modelCalls") == {"helper": (4,), "other": (1,)}
        assert await groups(server, "model", "runs", "callsWithoutPrice") == {"openai/test": (4, 1)}
        assert sum(n for (n,) in (await groups(server, "day", "modelCalls")).values()) == 5
        assert list(await groups(server, label="team=a")) == ["c-7"]
        assert list(await groups(server, label="customer=<b>,8")) == ["<b>,8"]
        assert await groups(server, since="2001-01-01") == expected
        assert await groups(server, until="2001-01-01") == {}
        assert (await server.send("GET", "/usage?since=soon")).status == 400
        async with server.http.get(f"{server.url}/usage?by=customer&since=2001-01-01") as reply:
            page = await reply.text()
        assert "<rect" in page and "&lt;b&gt;,8" in page and "Not known" in page

        await usage.forget(server.app.engine.store, C7)
        assert list(await groups(server)) == ["<b>,8", None]
        assert await groups(server, "team", "modelCalls") == {None: (2,)}


@pytest.mark.full
async def test_a_call_that_a_crash_cut_off_is_counted_as_unknown(db, mock):
    mock.script(lost := Held("Lost"), failure(500), "Done")
    async with ServerProcess(db, mock.env) as server:
        id = await start(server, config(**PRICED), labels=C7)
        await lost.reached.wait()
        await server.restart()
        await ended(server, id)
        await server.restart()
        own = await server.get(f"/workflow/{id}/usage")
        fields = ("modelCalls", "callsWithoutUsage", "totalTokens", "cost")
        assert own["callsWithoutUsage"] >= 1
        assert await groups(server, "customer", *fields) == {"c-7": tuple(map(own.get, fields))}


async def test_a_call_that_its_runs_budget_refused_is_not_counted(server, mock):
    mock.brain = lambda _: calls(("look", {}))
    await run(server, config(http(mock, "look"), **PRICED), budget={"maxModelCalls": 1}, labels=C7)
    assert await groups(server) == {"c-7": (1, 1, TOKENS, COST)}


@pytest.mark.full
async def test_nodes_share_a_labels_budget(postgres_db, mock):
    mock.brain = lambda _: "Done"
    async with Server(postgres_db, mock.env) as one, Server(postgres_db, mock.env) as other:
        await one.call("PUT", "/budgets/customer/c-7", {"maxModelCalls": 3, "period": "day"})
        ends = await asyncio.gather(*(run(n, config(), labels=C7) for n in [one, other] * 4))
        assert sorted(end["status"] for end in ends) == ["COMPLETED"] * 3 + ["FAILED"] * 5
        assert await groups(other, "customer", "modelCalls") == {"c-7": (len(mock.requests),)}


async def test_a_labels_budget_fails_or_asks(server, mock):
    mock.brain = lambda _: "Done"
    agent = config(**PRICED)
    await server.call("PUT", "/budgets/customer/c-7", {"maxCost": COST})
    await run(server, agent, labels=C7)
    refused = await run(server, agent, labels=C7)
    assert "The budget of customer=c-7 for" in refused["reasonForIncompletion"]
    assert "needs the price" in (await run(server, config(), labels=C7))["reasonForIncompletion"]
    assert (await run(server, agent, labels={"customer": "c-8"}))["status"] == "COMPLETED"

    await server.call("PUT", "/budgets/customer/c-7", {"maxCost": COST, "onLimit": "ask"})
    yes, no, waiting = [await start(server, agent, labels=C7) for _ in range(3)]
    await next_pause(server, waiting)
    await answer(server, await next_pause(server, no), response={"approved": False})
    assert "A top-up was refused" in (await ended(server, no))["reasonForIncompletion"]
    await answer(server, await next_pause(server, yes), response={"maxCost": 100})
    assert (await ended(server, yes))["status"] == "COMPLETED"
    assert (await ended(server, waiting))["status"] == "COMPLETED"
    assert await groups(server, "customer", "modelCalls") == {"c-7": (3,), "c-8": (1,)}
    [budget] = await server.get("/budgets")
    assert budget["limits"] == {"maxCost": pytest.approx(100 + COST)}
    assert budget["spent"] == {"maxCost": pytest.approx(3 * COST)}


@pytest.mark.parametrize(
    ("value", "cell"),
    [("c-7", "c-7"), ("=1+1", "'=1+1"), (" @a", "' @a"), ("-2", "'-2"), ("a;+b", "a;'+b")],
)
def test_csv_holds_no_formula(value, cell):
    counts = "runs modelCalls promptTokens completionTokens totalTokens knownCost"
    group = dict.fromkeys([*counts.split(), "callsWithoutUsage", "callsWithoutPrice"], 1)
    report = {"groupBy": "customer", "groups": [group | {"value": value, "cost": None}]}
    write_csv(report, written := io.StringIO())
    [row] = csv.DictReader(io.StringIO(written.getvalue()))
    assert (row["customer"], row["cost"]) == (cell, "unknown")
