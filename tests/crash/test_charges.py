"""SIGKILL during calls that must not be made twice. TRIAL_SCALE multiplies the trial's charges."""

import asyncio
import os
import random
from collections import Counter

import pytest

from tests.support.agents import Held, config, ended, http, results, start
from tests.support.api import eventually
from tests.support.mock import calls
from tests.support.servers import ServerProcess

SCALE = float(os.environ.get("TRIAL_SCALE", "1"))
AT_ONCE = 20


def cashier(mock):
    return config(http(mock, "charge") | {"onUnknownOutcome": "ask"})


@pytest.mark.full
async def test_a_charge_that_a_kill_cuts_off_waits_in_the_inbox(any_db, mock):
    mock.script(calls(("charge", {"euros": 5})), "Paid")
    held = mock.tools["charge"] = Held({})
    async with ServerProcess(any_db, mock.env) as server:
        id = await start(server, cashier(mock))
        await held.reached.wait()
        await server.restart()
        await server.agent(id)
        [pause] = (await server.get("/inbox", executionId=id))["pauses"]
        response = {"happened": True, "result": "Receipt 7"}
        await server.post(f"/inbox/{pause['id']}/answer", {"response": response})
        assert (await ended(server, id))["status"] == "COMPLETED"
    assert len(mock.tool_calls) == 1
    assert results(mock.requests[1]) == [{"result": "Receipt 7"}]


@pytest.mark.long
@pytest.mark.timeout(300 * max(SCALE, 1))
@pytest.mark.parametrize("setting", [{"onUnknownOutcome": "ask"}, {"approvalRequired": True}])
async def test_no_charge_is_made_twice_under_repeated_kills(db, mock, setting):
    agent = config(http(mock, "charge") | setting)
    orders = [f"order-{n}" for n in range(max(round(200 * SCALE), AT_ONCE))]
    chance, runs, answers = random.Random(1), [], Counter()

    def charged():
        return Counter(call["body"]["order"] for call in mock.tool_calls)

    def brain(request):
        order = request["messages"][-1]["content"]
        return "Paid" if results(request) else calls(("charge", {"order": order}))

    async def charge(_request):
        await asyncio.sleep(chance.uniform(0, 0.5))
        return {}

    async def approve(id):
        await server.post(f"/agent/{id}/respond", {"approved": True})

    async def answer_from_the_ledger():
        statuses = [await server.agent(id) for id in runs]
        waiting = [status for status in statuses if status["isWaiting"]]
        for status in waiting:
            happened = status["pendingTool"]["parameters"]["args"]["order"] in charged()
            answers[happened] += 1
            await server.post(f"/agent/{status['executionId']}/respond", {"happened": happened})
        return not waiting

    mock.brain, mock.tools["charge"] = brain, charge
    batches = [orders[first : first + AT_ONCE] for first in range(0, len(orders), AT_ONCE)]
    async with ServerProcess(db, mock.env) as server:
        for batch in batches:
            kill_at = len(runs) + chance.randint(1, max(len(batch) // 2, 1))
            started = await asyncio.gather(*(start(server, agent, prompt=o) for o in batch))
            runs += started
            if "approvalRequired" in setting:
                await asyncio.gather(*map(server.agent, started))
                await asyncio.gather(*map(approve, started))
            await eventually(lambda kill_at=kill_at: len(mock.tool_calls) >= kill_at)
            await server.restart()
            await eventually(answer_from_the_ledger, 60)
        assert {(await ended(server, id))["status"] for id in runs} == {"COMPLETED"}

    assert charged() == Counter(orders)
    assert answers[True], "no kill caught a charge in flight"
    print(
        f"\n{len(orders)} charges, {len(batches)} kills, none made twice. Of those asked about, "
        f"{answers[True]} had happened and {answers[False]} had not"
    )
