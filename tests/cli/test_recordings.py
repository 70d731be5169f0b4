import json

import pytest

from tests.support.agents import Held, config, ended, http, start
from tests.support.commands import tenuto
from tests.support.mock import calls
from tests.support.servers import ServerProcess


@pytest.mark.full
async def test_a_run_that_outlived_a_kill_replays_without_its_server(any_db, mock, tmp_path):
    file, changed = tmp_path / "run.json", tmp_path / "agent.json"
    agent, lost = config(http(mock, "pay"), instructions="Pay"), Held("Never heard")
    mock.script(calls(("pay", {})), lost, "Paid")
    async with ServerProcess(any_db, mock.env) as server:
        id = await start(server, agent)
        await lost.reached.wait()
        await server.restart()
        await ended(server, id)
        written = await tenuto("export", id, "-o", file, "--server", f"{server.url}/api")
        assert written.stderr == f"Wrote 1 run to {file}\n"

    same = await tenuto("replay", file)
    assert (same.code, same.stdout) == (0, "Same as recorded: 3 requests in 1 run\n")
    changed.write_text(json.dumps(agent | {"instructions": "Pay twice"}))
    other = await tenuto("replay", file, "--agent", changed)
    assert other.code == 1 and '"message": "Pay twice"' in other.stdout
    assert (len(mock.requests), len(mock.tool_calls)) == (3, 1)
