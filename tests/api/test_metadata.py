import pytest

from tests.support.api import task
from tests.support.workflows import fork, switch, terminate

WORKFLOWS, TASKDEFS = "/metadata/workflow", "/metadata/taskdefs"


def workflow(*tasks, **fields):
    return {"name": "w", "tasks": list(tasks) or [task("a")], **fields}


async def test_versions_are_kept_and_overwritten_only_on_request(server):
    await server.post(WORKFLOWS, workflow())
    assert (await server.send("POST", WORKFLOWS, workflow())).status == 409
    await server.post(f"{WORKFLOWS}?overwrite=True", workflow(description="new"))
    outcome = await server.call("PUT", WORKFLOWS, [workflow(version=2)])
    assert outcome == {"bulkSuccessfulResults": ["w"], "bulkErrorResults": {}}
    await server.restart()
    assert (await server.get(f"{WORKFLOWS}/w"))["version"] == 2
    assert (await server.get(f"{WORKFLOWS}/w", version=1))["description"] == "new"
    assert len(await server.get(WORKFLOWS, classifier="workflow")) == 2


async def test_nothing_is_stored_by_validation_or_by_a_list_with_a_bad_member(server):
    await server.post(f"{WORKFLOWS}/validate", workflow())
    assert (await server.send("PUT", WORKFLOWS, [workflow(), {}])).status == 400
    assert (await server.send("POST", TASKDEFS, [{"name": "a"}, {}])).status == 400
    assert await server.get(WORKFLOWS) == await server.get(TASKDEFS) == []


async def test_a_task_definition_is_put_only_once_posted_and_governs_its_tasks(server):
    assert (await server.send("PUT", TASKDEFS, {"name": "a"})).status == 404
    await server.post(TASKDEFS, [{"name": "a"}])
    await server.call("PUT", TASKDEFS, {"name": "a", "responseTimeoutSeconds": 7})
    await server.restart()
    assert (await server.get(f"{TASKDEFS}/a"))["retryCount"] == 3
    await server.start([task("a")])
    assert (await server.poll("a"))["responseTimeoutSeconds"] == 7


async def test_invalid_workflows_are_refused_with_the_cause(server):
    for cause, definition in {
        "used more than once": workflow(task("a"), switch("s", "x", x=[task("a")])),
        "refers to 'nope'": workflow(task("a", inputs={"x": "${nope.output}"})),
        "Invalid expression": workflow(task("a", inputs={"x": "${workflow.input[}"})),
        "decisionCases": workflow(switch("s", "x")),
        "forkTasks": workflow(*fork("f")),
        "terminationStatus": workflow(terminate("t", "DONE")),
        "optional": workflow(terminate("t", "FAILED") | {"optional": True}),
        "schemaVersion": workflow(schemaVersion=1),
        "`tasks` cannot be empty": workflow(tasks=[]),
    }.items():
        reply = await server.send("POST", f"{WORKFLOWS}/validate", definition)
        assert (reply.status, cause in reply.body["message"]) == (400, True), reply


async def test_what_has_no_effect_is_kept_and_named_in_a_warning(server):
    alerting = {"name": "a", "timeoutPolicy": "ALERT_ONLY", "pollTimeoutSeconds": 5}
    timed_join = task("j", "JOIN", taskDefinition={"timeoutSeconds": 5})
    for named, definition in {
        "maskedFields": workflow(maskedFields=["card"]),
        "asyncComplete": workflow(task("a", asyncComplete=True)),
        "timeoutSeconds": workflow(timeoutSeconds=5),
        "SIMPEL": workflow(task("a", "SIMPEL")),
        "startDelay": workflow(task("a", "HUMAN", startDelay=1)),
        "'typo'": workflow(switch("s", "x", x=[]) | {"expression": "typo"}),
        "timeouts have no effect on a JOIN": workflow(timed_join),
        "ALERT_ONLY": workflow(task("a", taskDefinition=alerting)),
    }.items():
        reply = await server.send("PUT", WORKFLOWS, [definition])
        assert named in reply.headers["Tenuto-Warning"]
        assert definition.items() <= (await server.get(f"{WORKFLOWS}/w")).items()
    reply = await server.send("POST", TASKDEFS, [{"name": "a", "isolationGroupId": "x"}])
    assert "isolationGroupId" in reply.headers["Tenuto-Warning"]
    reply = await server.send("POST", TASKDEFS, [alerting])
    assert "ALERT_ONLY" in reply.headers["Tenuto-Warning"]


TASK_DEF = {
    "name": "a", "createTime": 1, "ownerEmail": "a@example.com", "inputKeys": ["x"],
    "rateLimitPerFrequency": 0, "rateLimitFrequencyInSeconds": 1, "concurrentExecLimit": None,
    "pollTimeoutSeconds": None, "enforceSchema": False, "inputTemplate": {},
}  # fmt: skip
EXPORTED_TASK = task(
    "a", decisionCases={}, defaultCase=None, forkTasks=[], joinOn=[], loopOver=[], startDelay=0,
    asyncComplete=False, defaultExclusiveJoinTask=[], onStateChange={}, subWorkflowParam=None,
    retryCount=None, taskDefinition=TASK_DEF,
)  # fmt: skip
EXPORTED = workflow(
    EXPORTED_TASK, restartable=True, enforceSchema=True, maskedFields=[], metadata={},
    timeoutPolicy="ALERT_ONLY", timeoutSeconds=0, inputParameters=["x"], updateTime=1, version=None,
)  # fmt: skip
BUILT_BY_SDK = workflow(
    failureWorkflow="", workflowStatusListenerEnabled=False, timeoutSeconds=60, enforceSchema=False
)


@pytest.mark.parametrize(
    ("path", "body"), [(WORKFLOWS, EXPORTED), (WORKFLOWS, BUILT_BY_SDK), (TASKDEFS, [TASK_DEF])]
)
async def test_defaults_and_nulls_give_no_warning(server, path, body):
    reply = await server.send("POST", path, body)
    assert (reply.status, reply.headers.get("Tenuto-Warning")) == (200, None)
