"""An operator's commands on workflows."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.api import by_ref, task
from tests.support.workflows import fork


def once(ref, **fields):
    return task(ref, retryCount=0, **fields)


def history(workflow):
    return [(task["referenceTaskName"], task["status"]) for task in workflow["tasks"]]


async def do(server, ref, status="COMPLETED", **output):
    polled = await server.poll(ref)
    await server.report(polled, status, output)
    return polled


async def test_a_paused_run_takes_results_and_starts_nothing_until_resumed(server):
    id = await server.start([task("a"), task("b")])
    assert (await server.send("PUT", f"/workflow/{id}/resume")).status == 409
    await server.call("PUT", f"/workflow/{id}/pause")
    await do(server, "a")
    await server.restart()
    paused = await server.workflow(id)
    assert (paused["status"], history(paused)) == ("PAUSED", [("a", "COMPLETED")])
    await server.call("PUT", f"/workflow/{id}/resume")
    await do(server, "b")
    assert (await server.ended(id))["status"] == "COMPLETED"
    assert (await server.send("PUT", f"/workflow/{id}/pause")).status == 409


async def test_retry_goes_on_from_a_result_that_came_during_a_pause(server):
    id = await server.start([task("a"), task("b")])
    await server.call("PUT", f"/workflow/{id}/pause")
    await do(server, "a")
    await server.call("DELETE", f"/workflow/{id}")
    await server.restart()
    await server.post(f"/workflow/{id}/retry")
    assert history(await server.workflow(id)) == [("a", "COMPLETED"), ("b", "SCHEDULED")]


async def test_retry_repeats_only_what_failed_or_was_cancelled(server):
    id = await server.start([*fork("f", [once("a")], [once("b")], [once("c")]), task("z")])
    assert (await server.send("POST", f"/workflow/{id}/retry")).status == 409
    await do(server, "a", n=1)
    failed = await do(server, "b", "FAILED")
    assert (await server.send("POST", f"/workflow/{id}/retry")).status == 204
    again = await do(server, "b", n=2)
    assert (again["retryCount"], again["retriedTaskId"]) == (1, failed["taskId"])
    await do(server, "c", n=3)
    await do(server, "z")
    done = await server.ended(id)
    refs = [ref for ref, _ in history(done)]
    assert (done["status"], refs.count("a"), refs.count("f_join")) == ("COMPLETED", 1, 1)
    assert by_ref(done)["f_join"]["outputData"] == {"a": {"n": 1}, "b": {"n": 2}, "c": {"n": 3}}


async def test_retry_of_a_permissive_task_does_not_repeat_what_followed_it(server):
    id = await server.start([once("a", permissive=True), task("b")])
    await do(server, "a", "FAILED")
    await do(server, "b")
    await server.post(f"/workflow/{id}/retry")
    await do(server, "a")
    done = await server.workflow(id)
    assert history(done) == [("a", "FAILED"), ("b", "COMPLETED"), ("a", "COMPLETED")]
    assert done["status"] == "COMPLETED"


@pytest.mark.parametrize("command", ["retry", "rerun"])
async def test_a_loop_goes_on_in_the_pass_where_it_stopped(server, command):
    loop = task("loop", "DO_WHILE", {"_items": [1, 2, 3]}, loopOver=[once("a")])
    id = await server.start([loop])
    first = await do(server, "a")
    failed = await do(server, "a", "FAILED")
    earlier = {"reRunFromTaskId": first["taskId"]}
    assert (await server.send("POST", f"/workflow/{id}/rerun", earlier)).status == 400
    await server.post(f"/workflow/{id}/{command}", {"reRunFromTaskId": failed["taskId"]})
    assert [(await do(server, "a"))["referenceTaskName"] for _ in "23"] == ["a__2", "a__3"]
    assert (await server.ended(id))["status"] == "COMPLETED"


@pytest.mark.parametrize("command", ["retry", "rerun"])
async def test_a_dynamic_fork_redoes_one_member(server, command):
    await server.post("/metadata/taskdefs", [{"name": "a", "retryCount": 0}])
    fan_out = task("f", "FORK_JOIN_DYNAMIC", {"forkTaskName": "a", "forkTaskInputs": [1, 2]})
    id = await server.start([fan_out, task("join", "JOIN")])
    await do(server, "a", n=1)
    failed = await do(server, "a", "FAILED")
    await server.post(f"/workflow/{id}/{command}", {"reRunFromTaskId": failed["taskId"]})
    assert (await do(server, "a", n=2))["inputData"] == failed["inputData"]
    joined = by_ref(await server.ended(id))["join"]["outputData"]
    assert sorted(member["n"] for member in joined.values()) == [1, 2]


@pytest.mark.parametrize("type", ["WAIT", "HUMAN"])
async def test_retry_opens_a_cancelled_wait_again(server, type):
    id = await server.start([task("w", type)])
    await server.call("DELETE", f"/workflow/{id}")
    await server.post(f"/workflow/{id}/retry")
    await server.post(f"/tasks/{id}/w/COMPLETED", {"n": 1})
    done = await server.ended(id)
    assert (history(done), done["output"]) == ([("w", "CANCELED"), ("w", "COMPLETED")], {"n": 1})


@pytest.mark.parametrize("asked_of", ["parent", "child"])
async def test_a_sub_workflow_is_retried_from_inside(server, asked_of):
    await server.post("/metadata/workflow", {"name": "child", "tasks": [task("a"), once("b")]})
    id = await server.start([task("sub", "SUB_WORKFLOW", subWorkflowParam={"name": "child"})])
    child = (await do(server, "a"))["workflowInstanceId"]
    await do(server, "b", "FAILED")
    assert (await server.ended(id))["status"] == "FAILED"
    target = id if asked_of == "parent" else child
    await server.post(f"/workflow/{target}/retry?resumeSubworkflowTasks=true")
    assert (await do(server, "b"))["workflowInstanceId"] == child
    assert history(await server.ended(id)) == [("sub", "COMPLETED")]


async def test_restart_forgets_the_tasks_and_their_late_results(server):
    await server.post("/metadata/workflow", {"name": "w", "tasks": [task("a")]})
    id = await server.post("/workflow/w", {})
    old = await server.poll("a")
    await server.call("DELETE", f"/workflow/{id}")
    await server.post(f"/workflow/{id}/restart")
    late = {"taskId": old["taskId"], "workflowInstanceId": id, "status": "COMPLETED"}
    assert (await server.send("POST", "/tasks", late)).status == 404
    new = await do(server, "a")
    assert (new["seq"], new["epoch"]) == (2, 1)

    latest = {"name": "w", "version": 2, "tasks": [task("b")], "restartable": False}
    await server.post("/metadata/workflow", latest)
    await server.post(f"/workflow/{id}/restart?useLatestDefinitions=true")
    await server.restart()
    await do(server, "b")
    done = await server.ended(id)
    assert (done["workflowVersion"], history(done)) == (2, [("b", "COMPLETED")])
    assert (await server.send("POST", f"/workflow/{id}/restart")).status == 409


async def test_rerun_from_a_branch_keeps_its_sibling_and_redoes_what_follows(server):
    last = task("z", inputs={"x": "${workflow.input.x}"})
    id = await server.start([*fork("f", [task("a"), task("a2")], [task("b")]), last], {"x": 1})
    a, _, b, _ = [await do(server, ref) for ref in ("a", "a2", "b", "z")]
    request = {
        "reRunFromTaskId": a["taskId"],
        "taskInput": {"text": "${workflow.workflowId}"},
        "workflowInput": {"x": 2},
        "correlationId": "second",
    }
    assert await server.post(f"/workflow/{id}/rerun", request) == id
    await server.restart()
    assert (await do(server, "a"))["inputData"] == request["taskInput"]
    await do(server, "a2")
    assert (await do(server, "z"))["inputData"] == {"x": 2}
    done = await server.ended(id)
    assert sorted(ref for ref, _ in history(done)) == ["a", "a2", "b", "f", "f_join", "z"]
    assert (done["status"], by_ref(done)["b"]["taskId"]) == ("COMPLETED", b["taskId"])
    found = await server.get("/workflow/test/correlated/second", includeClosed="true")
    assert [run["workflowId"] for run in found] == [id]


async def test_a_skipped_task_is_passed_over_when_its_turn_comes(server):
    last = task("z", inputs={"n": "${b.output.n}"})
    id = await server.start([*fork("f", [task("a"), task("b")]), last])
    await server.call("PUT", f"/workflow/{id}/skiptask/b", {"taskOutput": {"n": 7}})
    for ref, status in (("a", 409), ("b", 409), ("nobody", 404)):
        assert (await server.send("PUT", f"/workflow/{id}/skiptask/{ref}")).status == status
    await server.restart()
    await server.call("PUT", f"/workflow/decide/{id}")
    assert "z" not in by_ref(await server.workflow(id))
    await do(server, "a")
    assert (await do(server, "z"))["inputData"] == {"n": 7}
    assert (await server.ended(id))["status"] == "COMPLETED"


async def test_resetting_callbacks_offers_a_task_at_once(server):
    id = await server.start([task("a")])
    await server.report(await server.poll("a"), "IN_PROGRESS", callbackAfterSeconds=3600)
    await server.post(f"/workflow/{id}/resetcallbacks")
    assert (await server.poll("a"))["pollCount"] == 2


async def test_bulk_commands_report_on_each_id(server):
    ids = [await server.start([task("a")]) for _ in range(2)]
    for method, command in [
        ("PUT", "pause"), ("PUT", "resume"), ("POST", "terminate"), ("POST", "retry"),
        ("POST", "terminate"), ("POST", "restart"), ("DELETE", "terminate-remove"),
    ]:  # fmt: skip
        reply = await server.call(method, f"/workflow/bulk/{command}", [*ids, "nobody"])
        assert (reply["bulkSuccessfulResults"], [*reply["bulkErrorResults"]]) == (ids, ["nobody"])
    assert (await server.send("PUT", "/workflow/bulk/pause", ["x"] * 1001)).status == 400


async def test_a_removed_run_leaves_no_row_for_the_next_to_inherit(server, sqlite_db):
    id = await server.start([*fork("f", [task("a")], [task("h", "HUMAN")])])
    await server.report(await server.poll("a"), logs=[{"log": "done"}])
    assert (await server.send("DELETE", f"/workflow/{id}/remove")).status == 409
    await server.call("DELETE", f"/workflow/{id}/terminate-remove")
    assert (await server.send("GET", f"/workflow/{id}")).status == 404
    with closing(sqlite3.connect(sqlite_db)) as db:
        tables = [row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type='table'")]
        left = {name for name in tables if db.execute(f"SELECT 1 FROM {name}").fetchone()}
    assert left <= {"definitions", "polls"}
    await server.restart()
    assert history(await server.workflow(await server.start([task("b")]))) == [("b", "SCHEDULED")]
