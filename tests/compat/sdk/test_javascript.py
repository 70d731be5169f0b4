"""A worker on the unmodified @io-orkes/conductor-javascript."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from tests.support.environments import node_modules
from tests.support.servers import clean_environment

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="module")]


async def test_a_worker_registers_runs_and_retries_a_workflow(server, tmp_path):
    # Node looks for packages beside the script.
    (tmp_path / "node_modules").symlink_to(node_modules("conductor-javascript"))
    script = shutil.copy(Path(__file__).parent / "programs" / "worker.mjs", tmp_path)
    env = clean_environment(CONDUCTOR_SERVER_URL=f"{server.url}/api")
    node = await asyncio.create_subprocess_exec("node", script, env=env, cwd=tmp_path)
    try:
        assert await asyncio.wait_for(node.wait(), 60) == 0
    finally:
        if node.returncode is None:
            node.kill()
            await node.wait()

    seen = json.loads((tmp_path / "workflow.json").read_text())
    assert (seen["status"], seen["output"]) == ("COMPLETED", {"text": "GRÜSS DICH, ZOË"})
    assert [(task["referenceTaskName"], task["status"]) for task in seen["tasks"]] == [
        ("greet", "COMPLETED"),
        ("shout", "FAILED"),
        ("shout", "COMPLETED"),
    ]
    greet, failed, _ = seen["tasks"]
    assert "hoarse" in failed["reasonForIncompletion"]
    logs = await server.get(f"/tasks/{greet['taskId']}/log")
    assert [entry["log"] for entry in logs] == ["greeted"]
