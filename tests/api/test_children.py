"""SUB_WORKFLOW, START_WORKFLOW and failureWorkflow."""

import pytest

from tenuto.model.limits import LIMITS
from tests.support import agents
from tests.support.api import agent_task, by_ref, eventually, task
from tests.support.children import child_of, named, once, register, sub
from tests.support.workflows import fork, terminate

FOLLOWER = "conductor.failure_workflow"


async def exists(server, id):
    async def check():
        return (await server.send("GET", f"/workflow/{id}")).status == 200

    await eventually(check)
    return id


async def test_a_child_inherits_from_its_parent_and_gives_it_its_output(server):
    inputs = {"said": "${workflow.input.text}", "parent": "${workflow.parentWorkflowId}"}
    await register(server, "child", task("work", inputs=inputs))
    await register(
        server, "parent", named("s", "${workflow.input.which}", {"text": "${workflow.input.text}"})
    )
    given = {"which": "child", "text": "${workflow.workflowId}"}
    request = {"name": "parent", "input": given, "correlationId": "c", "taskToDomain": {"*": "d"}}
    id = await server.post("/workflow", request)
    child = await child_of(server, id, "s")
    await server.restart()
    work = await server.poll("work", domain="d")
    assert work["inputData"] == {"said": given["text"], "parent": id}
    assert (work["workflowInstanceId"], work["correlationId"]) == (child, "c")
    await server.report(work, output={"n": 1})
    parent = await server.ended(id)
    assert parent["output"] == {"n": 1, "subWorkflowId": child}
    assert (await server.ended(child))["parentWorkflowTaskId"] == parent["tasks"][0]["taskId"]


@pytest.mark.parametrize(("ends", "shown"), [("FAILED", "FAILED"), ("TERMINATED", "CANCELED")])
async def test_the_task_mirrors_its_child(server, ends, shown):
    parent = await server.ended(await server.start([sub("s", terminate("t", ends))]))
    assert (parent["status"], parent["tasks"][0]["status"]) == (ends, shown)


async def test_a_timeout_ends_the_child_and_the_retry_has_another(server):
    policy = {"timeoutSeconds": 1, "responseTimeoutSeconds": 1, "timeoutPolicy": "RETRY"}
    policy |= {"retryCount": 1, "retryDelaySeconds": 0}
    id = await server.start([sub("s", task("ask", "HUMAN"), taskDefinition=policy)])
    first = await child_of(server, id, "s")
    assert (await server.ended(first))["status"] == "TERMINATED"
    assert await child_of(server, id, "s") != first


async def test_a_child_that_cannot_start_fails_its_task_by_name(server):
    for spec, cause in (
        (named("s", "nobody"), "No such workflow: nobody"),
        (sub("s", task("a"), inputs={"key": "${workflow.secrets.KEY}"}), "a secret cannot"),
    ):
        assert cause in (await server.ended(await server.start([spec])))["reasonForIncompletion"]


async def test_endless_nesting_is_stopped(server):
    await register(server, "again", named("s", "again"))
    run, depth = await server.ended(await server.post("/workflow/again", {})), 0
    while child := run["tasks"][0].get("subWorkflowId"):
        run, depth = await server.ended(child), depth + 1
    assert (depth, "nested more than" in run["reasonForIncompletion"]) == (LIMITS.child_depth, True)


async def test_a_deployed_agent_starts_by_name(server, mock):
    mock.brain = lambda request: agents.last_said(request)
    name = (await server.post("/agent/deploy", {"agentConfig": agents.config()}))["agentName"]
    alone = await server.post("/workflow", {"name": name, "input": {"prompt": "One"}})
    parent = await server.start([named("s", name, {"prompt": "Two"})])
    outputs = [(await server.ended(id))["output"]["result"] for id in (alone, parent)]
    assert outputs == ["One", "Two"]


async def test_start_workflow_does_not_wait_or_link(server):
    await register(server, "other", task("work"))
    request = {"name": "other", "input": {"n": "${workflow.input.n}"}}
    id = await server.start([task("go", "START_WORKFLOW", {"startWorkflow": request})], {"n": 1})
    other = await server.workflow((await server.ended(id))["output"]["workflowId"])
    assert (other["status"], other["input"]) == ("RUNNING", {"n": 1})
    assert "parentWorkflowId" not in other


async def test_a_failure_workflow_follows_a_failure_but_not_the_terminate_route(server):
    await register(server, "undo", task("ask", "HUMAN"))
    options = {"input": {"then": "undo"}, "failureWorkflow": "${workflow.input.then}"}
    id = await server.start([once("work")], **options)
    await server.report(work := await server.poll("work"), "FAILED")
    follower = await exists(server, (await server.ended(id))["output"][FOLLOWER])
    given = (await server.workflow(follower))["input"]
    keys = ("then", "workflowId", "failureStatus", "failureTaskId")
    assert [given[key] for key in keys] == ["undo", id, "FAILED", work["taskId"]]
    assert by_ref(given["failedWorkflow"])["work"]["status"] == "FAILED"

    id = await server.start([once("work")], **options)
    await server.call("DELETE", f"/workflow/{id}")
    assert FOLLOWER not in (await server.ended(id))["output"]


async def test_a_missing_failure_workflow_is_named_in_the_output(server):
    id = await server.start([terminate("t", "FAILED")], failureWorkflow="nobody")
    await server.workflow(id, lambda run: "No such workflow: nobody" in run["output"][FOLLOWER])


@pytest.mark.parametrize("how", ["at once", "later", "timeout"])
async def test_no_orphans_after_cancel(server, mock, how):
    mock.brain = agents.Held("Never said")
    limit = {"timeoutSeconds": 1, "responseTimeoutSeconds": 1} if how == "timeout" else {}

    def branch(n):
        agent = agent_task(f"a{n}", agentConfig=agents.config(), prompt="Go")
        kinds = (agent | {"taskDefinition": limit}, sub(f"s{n}", task("work")))
        return [(*kinds, sub(f"s{n}", sub("inner", agent)))[n % 3]]

    seen = {}
    with server.app.watched_by(lambda step: seen.update({step.execution.id: step.execution})):
        id = await server.start(fork("f", *map(branch, range(50))))
        if how == "later":
            await eventually(lambda: len(mock.requests) == 33)
        if how != "timeout":
            await server.call("DELETE", f"/workflow/{id}")
        await server.ended(id)
        await eventually(lambda: not server.app.engine._effects.executions())
    assert [run.name for run in seen.values() if not run.ended] == []
    assert await server.get("/tasks/poll/batch/work", timeout=1) == []


async def failed_family(server):
    """Three generations, failed by the youngest's second task."""
    ids = [await server.start([sub("s", sub("s", task("paid"), once("work")))])]
    for _ in range(2):
        ids.append(await child_of(server, ids[-1], "s"))
    await server.report(await server.poll("paid"))
    await server.report(work := await server.poll("work"), "FAILED")
    assert (await server.ended(ids[0]))["status"] == "FAILED"
    return ids, work["taskId"]


@pytest.mark.parametrize("how", ["retry", "restart", "rerun", "from above"])
async def test_reopening_a_child_reopens_its_ancestors(server, how):
    (top, _, youngest), failed = await failed_family(server)
    if how == "from above":
        await server.post(f"/workflow/{top}/retry?resumeSubworkflowTasks=true")
    else:
        body = {"reRunFromTaskId": failed} if how == "rerun" else None
        await server.post(f"/workflow/{youngest}/{how}", body)
    if how == "restart":
        await server.report(await server.poll("paid"))
    await server.report(work := await server.poll("work"), output={"n": 1})
    run = await server.ended(top)
    assert (work["workflowInstanceId"], run["status"]) == (youngest, "COMPLETED")
    assert (len(run["tasks"]), run["output"]["n"]) == (1, 1)


@pytest.mark.parametrize("how", ["retry", "restart", "rerun"])
async def test_reopening_a_parent_starts_new_children(server, how):
    (top, middle, youngest), _ = await failed_family(server)
    body = {"reRunFromTaskId": (await server.task(top, "s"))["taskId"]} if how == "rerun" else None
    query = "?resumeSubworkflowTasks=false" if how == "retry" else ""
    await server.post(f"/workflow/{top}/{how}{query}", body)
    assert (await server.poll("paid"))["workflowInstanceId"] != youngest
    assert await child_of(server, top, "s") != middle
