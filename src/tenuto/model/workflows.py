"""Starting a workflow, and the states that it passes through."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta

from tenuto.model.codec import Json
from tenuto.model.labels import Labels
from tenuto.model.wire import Count, Label, Wire

Priority = Annotated[int, Meta(ge=0, le=99)]


class WorkflowStatus(StrEnum):
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    TIMED_OUT = "TIMED_OUT"
    TERMINATED = "TERMINATED"


LIVE = frozenset({WorkflowStatus.RUNNING, WorkflowStatus.PAUSED})


class StartWorkflowRequest(Wire):
    name: Label = ""
    version: Count | None = None
    input: Json = {}
    correlation_id: Label = ""
    priority: Priority = 0
    task_to_domain: dict[str, Label] = {}
    workflow_def: Json | None = None
    idempotency_key: Label = ""
    idempotency_strategy: Literal["FAIL", "RETURN_EXISTING", "FAIL_ON_RUNNING"] = "FAIL"
    created_by: Label = ""
    external_input_payload_storage_path: str = ""
    labels: Labels = {}


class RerunRequest(Wire):
    re_run_from_workflow_id: Label = ""  # the path has it too, and wins
    re_run_from_task_id: Label = ""
    task_input: Json | None = None
    workflow_input: Json | None = None
    correlation_id: Label = ""


class SkipRequest(Wire):
    task_input: Json = {}
    task_output: Json = {}


class TaskMock(Wire):
    status: Literal["COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR", "CANCELED"] = "COMPLETED"
    output: Json = {}
    execution_time: Count = 0  # both in milliseconds
    queue_wait_time: Count = 0


class WorkflowTestRequest(StartWorkflowRequest):
    """A test of a workflow, in which given results stand in for its tasks."""

    task_ref_to_mock_output: dict[str, list[TaskMock]] = {}
    sub_workflow_test_request: dict[str, "WorkflowTestRequest"] = {}
