"""Keep the runs of `agent_runs.py`, and what the code that stored them makes of them."""

import asyncio
import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import agents
from tests.support.api import eventually
from tests.support.mock import Mock
from tests.support.recordings import exported
from tests.support.servers import Server
from tests.upgrade import agent_world as world
from tests.upgrade.agent_runs import CASES, END, SLOW
from tests.upgrade.dumps import KEPT, dump, restore
from tests.upgrade.make import hang_up, stop_clock
from tests.upgrade.waits import DECADES


def hold_slow_calls(mock):
    """A list that gains an event for each such call, which lets it go on."""
    held = []

    def slowly(respond):
        async def wait(request):
            held.append(asyncio.Event())
            await held[-1].wait()
            return respond(request)

        return wait

    mock.brain = lambda body: (slowly(world.brain) if SLOW in body["model"] else world.brain)(body)
    mock.tools |= {"slow": slowly(dict), "slow_mcp": slowly(dict), "charge": hang_up}
    return held


async def reach(server, id, at, held):
    async def is_there():
        waits = await world.waits_of(server, id)
        for name, wait in waits:
            if name != at:
                await world.serve(server, name, wait)
                return None
        if at == END:
            return (await server.get(f"/agent/{id}/status"))["isComplete"]
        return held and held.pop() if at == SLOW else waits and waits[0][1]

    return await eventually(is_there, 3)


async def begin(case, server, mock, held):
    id = await agents.start(server, json.loads(json.dumps(case.agent).replace("<mock>", mock.url)))
    wait = await reach(server, id, case.at, held)
    if case.then:
        await case.then(server, id, case.at, wait)
    if next_at := END if case.kept_as == "COMPLETED" else case.next_at:
        await reach(server, id, next_at, held)
    run = await server.workflow(id, lambda run: run["status"] == case.kept_as)
    if case.kept_as == "PAUSED" and not run["tasks"][-1].get("subWorkflowId"):
        await server.workflow(id, lambda run: run["tasks"][-1]["status"] == "COMPLETED")
    return id


async def make(folder):
    runs, exports = {}, {}
    async with Mock() as mock:
        world.furnish(mock)
        held = hold_slow_calls(mock)
        async with Server(folder / "kept.db", mock.env, stop_clock) as server:
            taken = {"name": "taken", "responseTimeoutSeconds": DECADES}
            await server.post("/metadata/taskdefs", [taken])
            for name, case in CASES.items():
                print("Keeping", name)
                runs[name] = {"id": (id := await begin(case, server, mock, held))}
                if case.kept_as == "COMPLETED":
                    runs[name]["views"] = await world.views(server, id)
                    exports[name] = await exported(server, id)
        version, sql = dump(folder / "kept.db", mock)

    async with Mock() as mock:
        world.furnish(mock)
        restore(sql, folder / "opened.db", mock)
        async with Server(folder / "opened.db", mock.env) as server:
            for name, run in runs.items():
                print("Finishing", name)
                run["outcome"] = await world.outcome(server, run["id"])

    expected = {"runs": runs, "calls": world.calls_made(mock)}
    kept = KEPT / f"agents-{version:04}"
    kept.mkdir(exist_ok=True)
    files = {"dump.sql": sql, "expected.json": json.dumps(expected, indent=1)}
    files |= {f"export-{name.split()[1]}.json": json.dumps(each) for name, each in exports.items()}
    for name, text in files.items():
        (kept / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"Kept {len(runs)} agent runs in {kept}")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        asyncio.run(make(Path(temporary)))
