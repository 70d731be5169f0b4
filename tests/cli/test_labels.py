"""Labels and scopes through the commands, and through a worker that hosts AGENT tasks."""

import asyncio
import csv
from subprocess import PIPE

import pytest

from tenuto.model.roles import Role
from tests.support.agents import config, human
from tests.support.api import agent_task, by_ref, eventually, task
from tests.support.commands import tenuto
from tests.support.mock import calls
from tests.support.servers import TENUTO, Server, clean_environment

pytestmark = pytest.mark.full


async def sign_in(server, name, role, **labels):
    key, secret = await server.app.services.keys.create(name, role, labels=labels)
    server.http.headers["Authorization"] = f"Bearer {secret}"
    login = {"CONDUCTOR_AUTH_KEY": key.id, "CONDUCTOR_AUTH_SECRET": secret}
    return login | {"CONDUCTOR_SERVER_URL": f"{server.url}/api"}


async def test_a_scoped_key_chats_with_labels_whose_totals_outlast_an_erasure(sqlite_db, mock):
    mock.script("Hello")
    async with Server(sqlite_db, mock.env) as server:
        await server.post("/agent/deploy", {"agentConfig": config()})
        await server.post("/metadata/workflow", {"name": "queued", "tasks": [task("work")]})
        scoped = await sign_in(server, "ann", Role.OPERATOR, team="a")
        command = [*TENUTO, "chat", "helper", "--label=customer==1+1"]
        options = {"env": clean_environment(**scoped), "stdin": PIPE, "stdout": PIPE}
        chat = await asyncio.create_subprocess_exec(*command, **options)
        assert (await chat.communicate(b"Hi\n"))[0] == b"Hello\n"
        [run] = (await server.get("/agent/executions"))["results"]
        queued = await server.post("/workflow/queued", {})
        for id in (run["executionId"], queued):
            async with server.http.get(f"{server.url}/runs/{id}") as page:
                assert "team=<b>a</b>" in await page.text()

        admin = await sign_in(server, "admin", Role.ADMIN)
        await server.post("/workflow/queued", {})
        await server.send("GET", "/tasks/poll/batch/work?domain=theirs&timeout=0")
        assert "theirs" in repr(await server.get(f"/workflow/{queued}/why"))
        await sign_in(server, "bo", Role.OPERATOR, team="a")
        assert "theirs" not in repr(await server.get(f"/workflow/{queued}/why"))

        erased = await tenuto("erase", "--label=customer==1+1", "--yes", env=admin)
        assert erased.code == 0, erased.stderr
        assert not (await server.get("/agent/executions"))["results"]
        usage = await tenuto("usage", "--by=customer", "--label=team=a", "--csv", env=admin)
        [row] = csv.DictReader(usage.stdout.splitlines())
        assert (row["customer"], row["runs"], row["modelCalls"]) == ("'=1+1", "1", "1")


async def test_a_worker_passes_labels_on_and_cancels_only_in_scope(sqlite_db, mock):
    mock.brain = lambda _: calls(("ask", {"question": "Well?"}))
    cancel = agent_task(executionId="${workflow.input.id}") | {"type": "CANCEL_AGENT"}
    flows = {"calls": agent_task(name="helper", prompt="Go"), "cancels": cancel}
    async with Server(sqlite_db, mock.env, remote_tasks=("AGENT", "CANCEL_AGENT")) as server:
        await server.post("/agent/deploy", {"agentConfig": config(human())})
        for name, only in flows.items():
            only["retryCount"] = 0
            after = [task("person", "HUMAN")] if name == "calls" else []
            await server.post("/metadata/workflow", {"name": name, "tasks": [only, *after]})
        env = clean_environment(**await sign_in(server, "worker", Role.WORKER))
        worker = await asyncio.create_subprocess_exec(*TENUTO, "worker", env=env)
        try:
            await sign_in(server, "ann", Role.OPERATOR, team="a")
            await server.post("/workflow/calls?label=customer=c-7", {})

            async def started():
                return (await server.get("/agent/executions"))["results"]

            [run] = await eventually(started, 30)
            assert run["labels"] == {"team": "a", "customer": "c-7"}
            for team, status in (("b", "FAILED"), ("a", "COMPLETED")):
                await sign_in(server, team, Role.OPERATOR, team=team)
                id = await server.post("/workflow/cancels", {"id": run["executionId"]})
                assert by_ref(await server.ended(id))["agent"]["status"] == status

            async def live():
                return (await server.get("/agent/executions", status="RUNNING"))["results"]

            async def swept():
                return not await live()

            id = await server.post("/workflow/calls", {})
            await eventually(live)
            await server.call("DELETE", f"/workflow/{id}")
            await eventually(swept, 30)
        finally:
            worker.kill()
            await worker.wait()
