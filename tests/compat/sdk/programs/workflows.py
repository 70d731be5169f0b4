from conductor.client.http.models import RerunWorkflowRequest, SkipTaskRequest, StartWorkflowRequest
from conductor.client.http.models.start_workflow_request import IdempotencyStrategy
from conductor.client.http.models.workflow_test_request import WorkflowTestRequest
from conductor.client.workflow.conductor_workflow import ConductorWorkflow
from conductor.client.workflow.task.do_while_task import LoopTask
from conductor.client.workflow.task.fork_task import ForkTask
from conductor.client.workflow.task.inline import InlineTask
from conductor.client.workflow.task.json_jq_task import JsonJQTask
from conductor.client.workflow.task.set_variable_task import SetVariableTask
from conductor.client.workflow.task.sub_workflow_task import SubWorkflowTask
from conductor.client.workflow.task.switch_task import SwitchTask

from .common import (
    clients,
    ended,
    fresh_name,
    history,
    refused,
    registered,
    same,
    tasks,
    workflows,
)


def start(*refs, type="SIMPLE"):
    return workflows.start_workflow_by_name(registered(*refs, type=type), {"n": 1})


def finish(id, ref, status="COMPLETED"):
    tasks.update_task_sync(id, ref, status, {"from": ref})


def check_starting_and_finding():
    name = registered("a")
    id = workflows.start_workflow_by_name(name, {"n": 1}, 1, correlationId="order", priority=7)
    run = workflows.get_workflow(id)
    same((run.workflow_name, run.input, run.priority), (name, {"n": 1}, 7))
    found = workflows.get_by_correlation_ids(name, ["order"])
    same([each.workflow_id for each in found["order"]], [id])
    finish(id, "a")
    same(workflows.get_workflow_status(id, include_output=True).output, {"from": "a"})
    found = workflows.search(query=f"workflowType IN ({name}) AND status IN (COMPLETED)")
    same([each.workflow_id for each in found.results], [id])


def check_idempotency_keys():
    request = StartWorkflowRequest(name=registered("a"), idempotency_key="once")
    id = workflows.start_workflow(request)
    with refused(409):
        workflows.start_workflow(request)
    request.idempotency_strategy = IdempotencyStrategy.RETURN_EXISTING
    same(workflows.start_workflow(request), id)


def check_executing_and_waiting():
    request = StartWorkflowRequest(name=registered("a", type="SET_VARIABLE"), version=1)
    request.input = {"n": 4}
    run = workflows.execute_workflow(request, request_id="first")
    same((run.status, run.variables), ("COMPLETED", {"n": 4}))
    request.name = registered("gate", type="WAIT")
    blocked = workflows.execute_workflow_with_return_strategy(
        request, request_id="second", return_strategy="BLOCKING_TASK"
    )
    same(blocked.reference_task_name, "gate")


def check_pausing():
    id = start("a", "b")
    workflows.pause_workflow(id)
    finish(id, "a")
    same((workflows.get_workflow(id).status, history(id)), ("PAUSED", [("a", "COMPLETED")]))
    workflows.resume_workflow(id)
    same(history(id), [("a", "COMPLETED"), ("b", "SCHEDULED")])


def check_retrying():
    id = start("a")
    finish(id, "a", "FAILED")
    same(ended(id).status, "FAILED")
    workflows.retry_workflow(id)
    same(history(id), [("a", "FAILED"), ("a", "SCHEDULED")])


def check_terminating_and_restarting():
    id = start("a", "b")
    finish(id, "a")
    workflows.terminate_workflow(id, reason="not needed")
    same((ended(id).status, ended(id).reason_for_incompletion), ("TERMINATED", "not needed"))
    workflows.restart_workflow(id)
    same(history(id), [("a", "SCHEDULED")])


def check_rerunning():
    id = start("a", "b")
    finish(id, "a")
    finish(id, "b")
    request = RerunWorkflowRequest(re_run_from_task_id=ended(id).tasks[1].task_id)
    same(workflows.rerun_workflow(id, request), id)
    same(history(id), [("a", "COMPLETED"), ("b", "SCHEDULED")])


def check_skipping():
    id = start("a", "b")
    workflows.skip_task_from_workflow(id, "b", SkipTaskRequest())
    finish(id, "a")
    same(ended(id).status, "COMPLETED")
    same(dict(history(id)), {"a": "COMPLETED", "b": "SKIPPED"})


def check_deleting():
    id = start("a")
    finish(id, "a")
    workflows.delete_workflow(id, archive_workflow=False)
    with refused(404):
        workflows.get_workflow(id)


def check_testing_with_mocked_tasks():
    mocks = {"a": [{"status": "COMPLETED", "output": {"total": 3}}]}
    request = WorkflowTestRequest(name=registered("a"), version=1, task_ref_to_mock_output=mocks)
    run = workflows.test_workflow(request)
    same((run.status, run.output), ("COMPLETED", {"total": 3}))


def check_messages():
    id = start("inbox", type="PULL_WORKFLOW_MESSAGES")
    message_id = workflows.send_message(id, {"text": "hello"})
    [message] = ended(id).output["messages"]
    same((message["id"], message["payload"]), (message_id, {"text": "hello"}))


def check_a_workflow_built_in_code():
    flow = ConductorWorkflow(clients.get_workflow_executor(), fresh_name(), version=1)
    double = InlineTask("double", "$.n * 2", {"n": flow.input("n")})
    add = JsonJQTask("add", ".n + 1").input_parameter("n", flow.input("n"))
    keep = SetVariableTask("keep").input_parameter("kept", double.output("result"))
    child = SubWorkflowTask("child", registered("a", type="NOOP"), 1)
    flow >> ForkTask("both", [[double], [add]], join_on=["double", "add"])
    flow >> SwitchTask("pick", flow.input("way")).switch_case("left", [keep])
    flow >> LoopTask("twice", 2, [child])
    flow.output_parameters({"added": add.output("result"), "passes": "${twice.output.iteration}"})
    flow.register(overwrite=True)
    run = flow.execute({"n": 5, "way": "left"}, wait_for_seconds=30)
    same((run.status, run.variables), ("COMPLETED", {"kept": 10}))
    same(run.output, {"added": 6, "passes": 2})
