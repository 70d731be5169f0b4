"""Retries, timeouts, and what workers and operators do to a workflow."""

from tests.compat.workflows.case import (
    A,
    Case,
    child,
    done,
    echo,
    fork,
    limits,
    loop,
    scripted,
    workflow,
)
from tests.compat.workflows.driver import Run
from tests.support.api import task

ASK, WAIT = task("ask", "HUMAN"), task("pause", "WAIT")
TELL = echo("tell", v="${ask.output.v}")
SECOND_TRY = scripted("it", "FAILED", done(v=2))
LATER = {"status": "IN_PROGRESS", "outputData": {"half": True}}


def retried(kind, delay):
    policy = {"retryCount": 1, "retryLogic": kind, "retryDelaySeconds": delay}
    return scripted("it", "FAILED", done(v=2), policy=policy)


def steered(tasks, output, status="COMPLETED", **fields):
    """Makes a case of the steps that it decorates."""

    def add(steps):
        CASES.append(Case(steps.__name__, tasks, output, status, steps=steps, **fields))
        return steps

    return add


CASES = [
    Case("retry_fixed", [retried("FIXED", 0)], {"v": 2}),
    Case("retry_linear", [retried("LINEAR_BACKOFF", 1)], {"v": 2}),
    Case("retry_exponential", [retried("EXPONENTIAL_BACKOFF", 1)], {"v": 2}),
    Case(
        "retries_run_out",
        [scripted("it", "FAILED", "FAILED", policy={"retryCount": 1})],
        {},
        "FAILED",
    ),
    Case("retry_count_on_task", [SECOND_TRY | {"retryCount": 1}], {"v": 2}),
    Case(
        "terminal_error",
        [scripted("it", "FAILED_WITH_TERMINAL_ERROR", policy={"retryCount": 2})],
        {},
        "FAILED",
    ),
    Case("canceled_by_worker", [scripted("it", "CANCELED")], {}, "TERMINATED"),
    Case("optional", [scripted("it", "FAILED", optional=True), A], {"v": 1}),
    Case("permissive", [scripted("it", "FAILED", permissive=True), A], {"v": 1}, "FAILED"),
    Case("callback", [scripted("it", LATER | {"callbackAfterSeconds": 1}, done(v=2))], {"v": 2}),
    Case("start_delay", [A | {"startDelay": 1}], {"v": 1}),
    Case(
        "response_timeout",
        [scripted("it", None, policy={"responseTimeoutSeconds": 1})],
        {},
        "TIMED_OUT",
    ),
    Case(
        "poll_timeout",
        [task("unheard", taskDefinition=limits("unheard", pollTimeoutSeconds=1))],
        {},
        "TIMED_OUT",
    ),
    Case(
        "task_timeout",
        [WAIT | {"taskDefinition": limits("pause", timeoutSeconds=1, responseTimeoutSeconds=1)}],
        {},
        "TIMED_OUT",
    ),
    Case(
        "total_timeout",
        [task("unhurried", taskDefinition=limits("unhurried", totalTimeoutSeconds=1))],
        {},
        "TIMED_OUT",
    ),
    Case(
        "workflow_timeout",
        [task("unwanted")],
        {},
        "TIMED_OUT",
        definition={"timeoutSeconds": 1, "timeoutPolicy": "TIME_OUT_WF"},
    ),
    Case(
        "timeout_then_retry",
        [scripted("it", None, done(v=2), policy={"responseTimeoutSeconds": 1, "retryCount": 1})],
        {"v": 2},
    ),
]


@steered([ASK, TELL], {"v": 5})
async def human(run):
    await run.answer("ask", v=5)


@steered([WAIT], {"go": True})
async def signal(run):
    await run.task("pause")
    await run.api.post(f"/tasks/{run.id}/COMPLETED/signal", {"go": True})


@steered(
    [child("sub", "signalled", {"v": 1})],
    {"subWorkflowId": "<id>", "go": True},
    needs=(workflow("signalled", WAIT),),
)
async def signal_into_child(run):
    await (await child_of(run)).task("pause")
    await run.api.post(f"/tasks/{run.id}/COMPLETED/signal", {"go": True})


@steered(
    [task("inbox", "PULL_WORKFLOW_MESSAGES", {"batchSize": 1})],
    {"got": [{"v": 1}]},
    returns={"got": "${inbox.output.messages[*].payload}"},
)
async def messages(run):
    await run.do("POST", "/messages", {"v": 1})


@steered([task("routed")], {"domain": "blue"}, request={"taskToDomain": {"routed": "blue"}})
async def domain(run):
    polled = await run.api.poll("routed", domain="blue")
    await run.api.report(polled, output={"domain": polled["domain"]})


@steered([task("outside", "OUR_OWN_TYPE")], {"v": 1})
async def unknown_type(run):
    await run.api.report(await run.api.poll("OUR_OWN_TYPE"), output={"v": 1})


@steered([scripted("it", LATER | {"callbackAfterSeconds": 3600}, done(v=2))], {"v": 2})
async def reset_callbacks(run):
    await run.until(lambda workflow: workflow["tasks"][0]["outputData"])
    await run.do("POST", "/resetcallbacks")


@steered([ASK, TELL], {"v": 5})
async def pause_and_resume(run):
    await run.do("PUT", "/pause")
    await run.answer("ask", v=5)
    await run.api.call("PUT", f"/workflow/decide/{run.id}")
    paused = await run.api.workflow(run.id)
    assert (paused["status"], len(paused["tasks"])) == ("PAUSED", 1)
    await run.do("PUT", "/resume")


@steered([ASK, TELL], {}, "TERMINATED")
async def terminate(run):
    await run.do("DELETE", "?reason=enough")


@steered(
    [child("sub", "abandoned", {"v": 1})],
    {"subWorkflowId": "<id>"},
    "TERMINATED",
    needs=(workflow("abandoned", ASK),),
)
async def terminate_with_child(run):
    sub = await child_of(run)
    await run.do("DELETE", "")
    assert (await sub.ended())["status"] == "TERMINATED"


@steered([A, SECOND_TRY], {"v": 2})
async def retry(run):
    await run.ended()
    await run.do("POST", "/retry")


@steered([ASK, TELL], {"v": 5})
async def retry_terminated(run):
    await run.do("DELETE", "")
    await run.do("POST", "/retry")
    await run.task("ask", "CANCELED")
    await run.api.post(f"/tasks/{run.id}/ask/COMPLETED", {"v": 5})


@steered(fork([task("nothing", "NOOP")], [SECOND_TRY]), {"v": 2})
async def retry_in_fork(run):
    await run.ended()
    await run.do("POST", "/retry")


@steered([loop("false", SECOND_TRY)], {"v": 2})
async def retry_in_loop(run):
    await run.ended()
    await run.do("POST", "/retry")


@steered(
    [child("sub", "mended", {"v": 1})],
    {"subWorkflowId": "<id>", "v": 2},
    needs=(workflow("mended", SECOND_TRY),),
)
async def retry_inside_child(run):
    await run.ended()
    await run.do("POST", "/retry?resumeSubworkflowTasks=true")
    await run.until(lambda workflow: workflow["status"] == "COMPLETED")


@steered([A, ASK, TELL], {"v": 6})
async def restart(run):
    await run.answer("ask", v=5)
    await run.ended()
    await run.do("POST", "/restart")
    await run.answer("ask", v=6)


@steered([A, echo("b", v=2), echo("c", v="${b.output.v}")], {"v": 9})
async def rerun_from_task(run):
    second = (await run.ended())["tasks"][1]
    await run.do("POST", "/rerun", {"reRunFromTaskId": second["taskId"], "taskInput": {"v": 9}})


@steered([echo("a", v="${workflow.input.v}")], {"v": 2}, input={"v": 1})
async def rerun_from_top(run):
    await run.ended()
    await run.do("POST", "/rerun", {"workflowInput": {"v": 2}})


@steered([ASK, A, TELL], {"v": 5})
async def skip(run):
    await run.do("PUT", "/skiptask/a", {})
    await run.answer("ask", v=5)


@steered([ASK, SECOND_TRY], {"v": 2})
async def bulk(run):
    await run.bulk("PUT", "pause")
    await run.bulk("PUT", "resume")
    await run.bulk("POST", "terminate")
    await run.bulk("POST", "restart")
    await run.answer("ask")
    await run.ended()
    await run.bulk("POST", "retry")


@steered(
    [task("go", "START_WORKFLOW", {"startWorkflow": {"name": "fleeting"}})],
    {"workflowId": "<id>"},
    needs=(workflow("fleeting", A),),
)
async def remove(run):
    other = Run(run.api, (await run.ended())["output"]["workflowId"])
    await other.ended()
    await other.do("DELETE", "/remove?archiveWorkflow=false")
    assert (await run.api.send("GET", f"/workflow/{other.id}")).status == 404


@steered([A], {"v": 1})
async def execute(run):
    ran = await run.api.post("/workflow/execute/execute/1?waitForSeconds=50", {"name": "execute"})
    run.id = ran["workflowId"]
    assert (ran["status"], ran["output"]) == ("COMPLETED", {"v": 1})


@steered([A], {"v": "mocked"})
async def mocked(run):
    mocks = {"a": [{"status": "COMPLETED", "output": {"v": "mocked"}}]}
    request = {"name": "mocked", "version": 1, "taskRefToMockOutput": mocks}
    run.id = (await run.api.post("/workflow/test", request))["workflowId"]


@steered([WAIT, A], {"v": 1})
async def signal_and_wait(run):
    await run.task("pause")
    path = f"/tasks/{run.id}/COMPLETED/signal/sync?timeoutMillis=30000"
    assert (await run.api.post(path, {"go": True}))["output"] == {"v": 1}


@steered(
    [task("pause", "WAIT", {"duration": "3s"}, taskDefinition=limits("pause", retryCount=1))], {}
)
async def wait_retried(run):
    await run.answer("pause", "FAILED")


async def child_of(run):
    def child_id(workflow):
        return workflow["tasks"][0].get("subWorkflowId")

    return Run(run.api, child_id(await run.until(child_id)))
