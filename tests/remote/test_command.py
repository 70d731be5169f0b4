"""`tenuto worker` as a process: its mistakes and its signals."""

import asyncio
import signal
from subprocess import PIPE

import pytest

from tests.support.api import eventually, task
from tests.support.commands import tenuto
from tests.support.servers import TENUTO, clean_environment, free_port

WAITING = """
import os, time, tenuto

@tenuto.worker
def wait_for(path: str):
    open("began", "w").close()
    while not os.path.exists(path):
        time.sleep(0.01)
"""


@pytest.fixture
def flags():
    return []


@pytest.fixture
async def draining(server, tmp_path, flags):
    """A worker that has had SIGTERM with a task in hand, and that task's workflow."""
    (tmp_path / "waiting.py").write_text(WAITING)
    env = clean_environment(CONDUCTOR_SERVER_URL=f"{server.url}/api")
    command = [*TENUTO, "worker", "waiting", "--concurrency=1", *flags]
    worker = await asyncio.create_subprocess_exec(*command, env=env, cwd=tmp_path, stderr=PIPE)
    try:
        id = await server.start([task("wait_for", inputs={"path": "go"})])
        await eventually((tmp_path / "began").exists)
        worker.send_signal(signal.SIGTERM)
        await worker.stderr.readuntil(b"Finishing the tasks in hand")
        yield worker, id
    finally:
        if worker.returncode is None:
            worker.kill()
        await worker.wait()


async def test_sigterm_finishes_the_task_in_hand_and_takes_no_other(server, draining, tmp_path):
    worker, id = draining
    later = await server.start([task("wait_for", inputs={"path": "go"})])
    (tmp_path / "go").touch()
    assert await worker.wait() == 0
    assert (await server.workflow(id))["status"] == "COMPLETED"
    assert (await server.task(later, "wait_for"))["pollCount"] == 0


async def test_a_second_signal_hands_the_task_back(server, draining):
    worker, id = draining
    worker.send_signal(signal.SIGINT)
    assert await worker.wait() == 0
    again = await server.poll("wait_for")
    assert (again["workflowInstanceId"], again["retryCount"]) == (id, 0)


@pytest.mark.full
@pytest.mark.parametrize("flags", [["--drain=0"]])
async def test_a_task_that_outlasts_the_drain_is_handed_back(server, draining):
    worker, id = draining
    assert await asyncio.wait_for(worker.wait(), 20) == 0  # the default would wait for 25 s
    again = await server.poll("wait_for")
    assert (again["workflowInstanceId"], again["retryCount"]) == (id, 0)


@pytest.mark.full
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--server", "http://127.0.0.1:1"], "--server: Expected an http or https URL"),
        (["--runtime", "127.0.0.1:1/api"], "--runtime: Expected an http or https URL"),
        (["--no-agents"], "nothing to do"),
        (["no_such_module"], "Cannot import 'no_such_module'"),
    ],
)
async def test_a_mistake_is_named(arguments, cause):
    env = {"CONDUCTOR_SERVER_URL": f"http://127.0.0.1:{free_port()}/api"}
    assert cause in (await tenuto("worker", *arguments, env=env)).error
