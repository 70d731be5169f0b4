import asyncio

from tests.support.api import by_ref, task
from tests.support.servers import Server
from tests.support.workflows import fork, governed, switch, terminate


async def register(server, *tasks, **fields):
    await server.call("PUT", "/metadata/workflow", [{"name": "w", "tasks": tasks, **fields}])


async def test_a_run_keeps_its_definition_and_passes_data_along(server):
    ask = task("ask", "HUMAN", {"text": "${workflow.input.who} has ${a.output.n}"})
    tasks = [switch("s", "${workflow.input.way}", left=fork("f", [task("a")], [task("b")])), ask]
    output = {"answer": "${ask.output}", "joined": "${f_join.output.a}"}
    await register(server, *tasks, inputTemplate={"way": "left"}, outputParameters=output)
    id = await server.post("/workflow/w?correlationId=c", {"who": "Ada"})
    await register(server, task("other"))
    await server.report(await server.poll("a"), output={"n": [1]})
    await server.restart()
    await server.report(await server.poll("b"))
    assert (await server.task(id, "ask"))["inputData"] == {"text": "Ada has [1]"}
    await server.post(f"/tasks/{id}/ask/IN_PROGRESS", {"seen": True})
    assert (await server.post(f"/tasks/{id}/ask/COMPLETED/sync", {"ok": 1}))["endTime"]
    assert await server.get(f"/workflow/{id}/status", includeOutput="True") == {
        "workflowId": id,
        "correlationId": "c",
        "status": "COMPLETED",
        "output": {"answer": {"seen": True, "ok": 1}, "joined": {"n": [1]}},
    }
    assert (await server.get(f"/workflow/{id}", includeTasks="false"))["tasks"] == []
    assert (await server.send("DELETE", f"/workflow/{id}")).status == 409


async def test_execute_replies_at_the_end_at_a_named_task_or_when_time_is_up(server):
    await register(server, task("a"), task("b"), terminate("t", "COMPLETED", workflowOutput=1))

    async def execute(query, *worked):
        reply = asyncio.create_task(server.post(f"/workflow/execute/w/0?{query}", {}))
        for name in worked:
            await server.report(await server.poll(name))
        return [(await reply)[key] for key in ("status", "signalTimeout", "output", "requestId")]

    assert await execute("requestId=r", "a", "b") == ["COMPLETED", False, {"output": 1}, "r"]
    assert await execute("waitUntilTaskRef=a", "a") == ["RUNNING", False, {}, ""]
    assert await execute("waitForSeconds=1") == ["RUNNING", True, {}, ""]
    reply = await server.send("POST", "/workflow/execute/w/1?waitUntilTaskRef=typo", {})
    assert (reply.status, "'typo'" in reply.body["message"]) == (400, True)


async def test_terminating_cancels_the_tasks_and_can_be_repeated(server):
    id = await server.start([task("a")])
    for reason in ("first", "second"):
        await server.call("DELETE", f"/workflow/{id}?reason={reason}")
    run = await server.workflow(id)
    assert (run["status"], run["reasonForIncompletion"]) == ("TERMINATED", "first")
    assert by_ref(run)["a"]["status"] == "CANCELED"
    assert await server.get("/tasks/poll/batch/a", timeout=0) == []


async def test_an_idempotency_key_starts_one_run(server):
    await register(server, task("a"))

    def start(strategy):
        request = {"name": "w", "idempotencyKey": "k", "idempotencyStrategy": strategy}
        return server.send("POST", "/workflow", request)

    replies = await asyncio.gather(*(start("RETURN_EXISTING") for _ in range(20)))
    await server.restart()
    (id,) = {reply.body for reply in (*replies, await start("RETURN_EXISTING"))}
    assert (await start("FAIL")).status == (await start("FAIL_ON_RUNNING")).status == 409
    (only,) = await server.get("/tasks/poll/batch/a", count=50)
    await server.report(only)
    replies = await asyncio.gather(*(start("FAIL_ON_RUNNING") for _ in range(5)))
    assert sorted(reply.status for reply in replies) == [200, 409, 409, 409, 409]
    assert (await start("RETURN_EXISTING")).body != id


async def test_no_timer_is_lost_or_reset_by_a_restart(server):
    await server.start([task("delayed", startDelay=1)])
    await server.start([governed("retried", retryDelaySeconds=1)])
    await server.report(await server.poll("retried"), "FAILED")
    timed = [
        await server.start([task("ask", "HUMAN")], timeoutSeconds=1, timeoutPolicy="TIME_OUT_WF"),
        await server.start([governed("unpolled", pollTimeoutSeconds=1)]),
        await server.start([governed("total", totalTimeoutSeconds=1)]),
        await server.start([governed("slow", timeoutSeconds=1)]),
    ]
    await server.poll("slow")
    await server.halt()
    await asyncio.sleep(1)  # every deadline passes while no server runs
    await server.boot()
    booted = server.app.engine.store.now()
    for id in timed:
        run = await server.ended(id)
        assert (run["status"], run["endTime"] < booted + 1000) == ("TIMED_OUT", True)
    assert (await server.poll("retried"))["retryCount"] == 1
    assert (await server.poll("delayed"))["startDelayInSeconds"] == 1


async def test_a_secret_is_in_the_poll_reply_and_nowhere_else(sqlite_db):
    db = sqlite_db
    env = {"CONDUCTOR_SECRET_KEY": "hunter2", "CONDUCTOR_ENV_ZONE": "eu", "HOME": "/root"}
    secret = "${workflow.secrets.KEY}"
    inputs = {
        "own": [f"Bearer {secret}"],
        "kept": "${workflow.input.text}",
        "filled": "${workflow.input.absent}",
        "env": ["${workflow.env.ZONE}", "${workflow.env.HOME}"],
    }
    template = {"own": "default", "kept": secret, "filled": {"key": secret}, "added": secret}
    policy = {"inputTemplate": template, "runtimeMetadata": ["KEY"], "retryDelaySeconds": 0}
    async with Server(db, env) as server:
        tasks = [
            task("a", inputs=inputs, taskDefinition=policy),
            task("b", inputs={"x": "${a.input.added}"}),
        ]
        id = await server.start(tasks, {"text": secret})
        for status in ("FAILED", "COMPLETED"):
            await server.restart()
            polled = await server.poll("a")
            assert polled["runtimeMetadata"] == {"KEY": "hunter2"}
            assert polled["inputData"] == {
                "own": ["Bearer hunter2"],
                "kept": secret,
                "filled": {"key": "hunter2"},
                "added": "hunter2",
                "env": ["eu", None],
            }
            assert "hunter2" not in str(await server.get(f"/tasks/{polled['taskId']}"))
            await server.report(polled, status)
        assert (await server.poll("b"))["inputData"] == {"x": secret}
        assert "hunter2" not in str(await server.workflow(id))
    stored = b"".join(file.read_bytes() for file in db.parent.iterdir())
    assert secret.encode() in stored
    assert b"hunter2" not in stored
