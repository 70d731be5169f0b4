"""A test of a workflow, in which given results stand in for its tasks."""

from typing import Literal

from tenuto.model.codec import Json
from tenuto.model.wire import Count, Wire
from tenuto.model.workflows import StartWorkflowRequest


class TaskMock(Wire):
    status: Literal["COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR", "CANCELED"] = "COMPLETED"
    output: Json = {}
    execution_time: Count = 0  # both in milliseconds
    queue_wait_time: Count = 0


class WorkflowTestRequest(StartWorkflowRequest):
    task_ref_to_mock_output: dict[str, list[TaskMock]] = {}
    sub_workflow_test_request: dict[str, "WorkflowTestRequest"] = {}
