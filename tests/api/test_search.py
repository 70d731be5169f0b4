import pytest

from tests.support.api import task
from tests.support.servers import Server


async def start(server, name, correlation, **given):
    return await server.post(f"/workflow/{name}", given, params={"correlationId": correlation})


@pytest.fixture
async def stocked(any_db):
    """A run that completed, one that failed, and one that waits."""
    async with Server(any_db) as server:
        tasks = [task("pack"), task("ask", "HUMAN")]
        definitions = [{"name": "order_1", "tasks": tasks[:1]}, {"name": "orderX1", "tasks": tasks}]
        await server.call("PUT", "/metadata/workflow", definitions)
        done = await start(server, "order_1", "a AND b", who="Zoe")
        await server.report(await server.poll("pack"), output={"box": "Blue"})
        failed = await start(server, "order_1", "it's")
        await server.report(await server.poll("pack"), "FAILED_WITH_TERMINAL_ERROR")
        waiting = await start(server, "orderX1", "c")
        await server.report(await server.poll("pack"))
        yield server, done, failed, waiting


async def found(server, path="/workflow/search", field="workflowId", **query):
    page = await server.get(path, **query)
    assert page["totalHits"] == len(page["results"])
    return [hit[field] for hit in page["results"]]


async def test_workflows_are_found_by_each_field(stocked):
    server, done, failed, waiting = stocked
    for query, expected in {
        "": [waiting, failed, done],
        "workflowType = order_1": [failed, done],
        "workflowType='order_*' and status IN (FAILED, 'RUNNING')": [failed],
        "workflowType=order?*": [],
        "status!=COMPLETED AND startTime>0": [waiting, failed],
        'correlationId="a AND b"': [done],
        'correlationId IN ("it\'s",c)': [waiting, failed],
        f"workflowId={done} AND updateTime>=1": [done],
        "endTime<99999999999999": [failed, done],
        f"parentWorkflowId={done}": [],
        f"parentWorkflowId!={done} AND parentWorkflowId=''": [waiting, failed, done],
        "classifier=agent": [],
    }.items():
        assert await found(server, query=query) == expected, query
    assert await found(server, freeText="zOe", topLevelOnly="true") == [done]
    assert await found(server, classifier="agent") == []
    assert await found(server, sort="workflowType:ASC|status:ASC", query="endTime>0") == [
        done,
        failed,
    ]
    page = await server.get("/workflow/search", start=1, size=1)
    assert page["totalHits"] == (await server.get("/workflow/search", start=9))["totalHits"] == 3
    (summary,) = page["results"]
    assert (summary["workflowId"], summary["failedReferenceTaskNames"]) == (failed, "pack")
    assert await found(server, "/workflow/search-v2", "input", freeText="zoe") == [{"who": "Zoe"}]


async def test_tasks_and_listings(stocked):
    server, done, failed, waiting = stocked
    tasks, by_tasks = "/tasks/search", "/workflow/search-by-tasks"
    assert await found(server, tasks, query="taskDefName=pack") == [waiting, failed, done]
    assert await found(server, tasks, "taskType", query=f"workflowId={waiting}") == [
        "HUMAN",
        "pack",
    ]
    assert await found(server, tasks, query="status=FAILED_WITH_TERMINAL_ERROR") == [failed]
    assert await found(server, f"{tasks}-v2", "outputData", freeText="blue") == [{"box": "Blue"}]
    assert await found(server, by_tasks, query="taskType IN (pack,HUMAN)") == [
        waiting,
        failed,
        done,
    ]
    assert await found(server, f"{by_tasks}-v2", query="status=IN_PROGRESS") == [waiting]

    assert await server.get("/workflow/running/orderX1", startTime=1) == [waiting]
    for query in ({"version": 2}, {"endTime": 1}):
        assert await server.get("/workflow/running/orderX1", **query) == []
    assert await server.get("/workflow/order_1/correlated/it's") == []
    (closed,) = await server.get("/workflow/order_1/correlated/it's", includeClosed="True")
    assert (closed["workflowId"], closed["tasks"]) == (failed, [])
    several = await server.post("/workflow/orderX1/correlated?includeTasks=true", ["c", "d"])
    assert (len(several["c"][0]["tasks"]), several["d"]) == (2, [])
    path = f"/workflow/{waiting}/tasks?status=IN_PROGRESS&status=FAILED"
    assert await found(server, path, "referenceTaskName") == ["ask"]


async def test_what_is_not_understood_is_refused_by_name(server):
    for parameter, value, named in [
        ("query", "colour=red", "colour"),
        ("query", "taskType=HTTP", "taskType"),
        ("query", "status=FAILED OR status=RUNNING", "OR status=RUNNING"),
        ("query", "status=FAILED AND startTime BETWEEN 1 AND 2", "startTime BETWEEN"),
        ("query", "status=FAILED AND", "FAILED AND"),
        ("query", "status=BROKEN", "BROKEN"),
        ("query", "startTime>yesterday", "yesterday"),
        ("query", "workflowType>a", "compares only times"),
        ("sort", "colour:ASC", "colour"),
        ("sort", "status:UP", "status:UP"),
        ("size", "5001", "size"),
    ]:
        reply = await server.send("GET", "/workflow/search", params={parameter: value})
        assert reply.status == 400, value
        assert named in reply.body["message"]
