"""The commands, given a module of agents: the one that `tenuto init --python` writes."""

import asyncio
import json
import sys
from subprocess import PIPE

import pytest

from tests.support.api import agent_task, eventually
from tests.support.commands import execute, tenuto
from tests.support.servers import TENUTO, Server, ServerProcess, clean_environment

pytestmark = pytest.mark.full

MODULE = """
import tenuto
from tenuto.testing import Script, call

def look_up(order: str) -> str:
    open("looked_up", "a").write(order)
    return "lost"

clerk = tenuto.Agent("clerk", model=Script(call(look_up, order="7"), "Lost"), tools=[look_up])
"""
ASK = agent_task(agentType="conductor", name="clerk", prompt="Where?")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop.py").write_text(MODULE)
    return tmp_path


async def test_the_python_starter_passes_its_test(tmp_path):
    assert (await tenuto("init", "--python", tmp_path)).code == 0
    done = await execute(sys.executable, "-m", "pytest", cwd=tmp_path, env=clean_environment())
    assert "1 passed" in done.stdout, done.stdout


async def test_run_takes_a_module_and_a_script_in_yaml(project):
    (project / "echo.yaml").write_text("{name: echo, model: scripted/test, script: [{text: Hi}]}")
    echo = agent_task("echo", agentType="conductor", name="echo", prompt="?")
    said = {"clerk": "${agent.output.text}", "echo": "${echo.output.text}"}
    flow = {"name": "flow", "tasks": [ASK, echo], "outputParameters": said}
    (project / "flow.json").write_text(json.dumps(flow))
    done = await tenuto("run", "flow.json", "--agent=shop.py", "--agent=echo.yaml", cwd=project)
    assert done.output == {"clerk": "Lost", "echo": "Hi"}
    assert (project / "looked_up").read_text() == "7"


async def test_serve_deploys_a_module_for_agent_tasks(project, sqlite_db):
    async with ServerProcess(sqlite_db, flags=["--workers", "shop"], cwd=project) as server:
        assert (await server.ended(await server.start([ASK])))["status"] == "COMPLETED"
    assert (project / "looked_up").read_text() == "7"


async def test_deploy_chat_and_worker_take_a_module(project, sqlite_db):
    async with Server(sqlite_db) as server:
        env = {"CONDUCTOR_SERVER_URL": f"{server.url}/api"}
        options = {"env": clean_environment(**env), "cwd": project, "stdin": PIPE, "stdout": PIPE}
        [deployed] = (await tenuto("deploy", "shop", "--json", env=env, cwd=project)).output
        assert deployed["requiredWorkers"] == ["clerk.look_up"]
        await server.call("DELETE", "/agent/clerk")

        chat = await asyncio.create_subprocess_exec(*TENUTO, "chat", "shop.py", **options)
        assert (await chat.communicate(b"Where?\n"))[0] == b"Lost\n"
        assert chat.returncode == 0
        await server.call("DELETE", "/agent/clerk")

        worker = await asyncio.create_subprocess_exec(*TENUTO, "worker", "shop.py", **options)
        try:
            await eventually(lambda: server.get("/agent/list"), 30)
            assert (await server.ended(await server.start([ASK])))["status"] == "COMPLETED"
        finally:
            worker.kill()
            await worker.wait()
    assert (project / "looked_up").read_text() == "77"
