"""Conductor's public Task and TaskResult: all that a worker or a handler sees of a run."""

from enum import StrEnum
from typing import Any

import msgspec

from tenuto.model.codec import Json
from tenuto.model.wire import Count, Label, Text, Wire


class TaskStatus(StrEnum):
    SCHEDULED = "SCHEDULED"
    IN_PROGRESS = "IN_PROGRESS"
    COMPLETED = "COMPLETED"
    COMPLETED_WITH_ERRORS = "COMPLETED_WITH_ERRORS"
    SKIPPED = "SKIPPED"
    FAILED = "FAILED"
    FAILED_WITH_TERMINAL_ERROR = "FAILED_WITH_TERMINAL_ERROR"
    TIMED_OUT = "TIMED_OUT"
    CANCELED = "CANCELED"


UNFINISHED = frozenset({TaskStatus.SCHEDULED, TaskStatus.IN_PROGRESS})
SUCCESSFUL = frozenset({TaskStatus.COMPLETED, TaskStatus.COMPLETED_WITH_ERRORS, TaskStatus.SKIPPED})
RETRIABLE = frozenset({TaskStatus.FAILED, TaskStatus.TIMED_OUT})
REPORTABLE = (
    TaskStatus.IN_PROGRESS,
    TaskStatus.COMPLETED,
    TaskStatus.FAILED,
    TaskStatus.FAILED_WITH_TERMINAL_ERROR,
    TaskStatus.CANCELED,
)

AGENT = "AGENT"
CANCEL_AGENT = "CANCEL_AGENT"
GET_AGENT_CARD = "GET_AGENT_CARD"
AGENT_TYPES = (AGENT, GET_AGENT_CARD, CANCEL_AGENT)
CONDITION = "CONDITION_SCRIPT"  # no task has this type: its handler runs operators' scripts
HTTP = "HTTP"
HUMAN = "HUMAN"
INLINE = "INLINE"
JSON_JQ_TRANSFORM = "JSON_JQ_TRANSFORM"
LAMBDA = "LAMBDA"
SUB_WORKFLOW = "SUB_WORKFLOW"
START_WORKFLOW = "START_WORKFLOW"
LLM_CHAT_COMPLETE = "LLM_CHAT_COMPLETE"
LLM_TEXT_COMPLETE = "LLM_TEXT_COMPLETE"
LIST_API_TOOLS = "LIST_API_TOOLS"
LIST_MCP_TOOLS = "LIST_MCP_TOOLS"
CALL_MCP_TOOL = "CALL_MCP_TOOL"
MODEL_TYPES = (LLM_CHAT_COMPLETE, LLM_TEXT_COMPLETE)
MODEL_AND_MCP_TYPES = (*MODEL_TYPES, LIST_MCP_TOOLS, CALL_MCP_TOOL)
PULL_WORKFLOW_MESSAGES = "PULL_WORKFLOW_MESSAGES"
WAITING_TYPES = (HUMAN, "WAIT", PULL_WORKFLOW_MESSAGES)
SERVER_CALL_TYPES = (HTTP, LIST_API_TOOLS, SUB_WORKFLOW, START_WORKFLOW, *MODEL_AND_MCP_TYPES)


def queue_name(task_type: str, domain: str) -> str:
    return f"{domain}:{task_type}" if domain else task_type


class Task(msgspec.Struct, rename="camel", gc=False):
    task_id: str
    task_type: str
    workflow_instance_id: str
    reference_task_name: str = ""
    task_def_name: str = ""
    status: TaskStatus = TaskStatus.IN_PROGRESS
    input_data: Json = {}
    output_data: Json = {}
    workflow_type: str = ""
    workflow_priority: int = 0
    seq: int = 0
    iteration: int = 0
    epoch: int = 0
    retry_count: int = 0
    retried: bool = False
    executed: bool = False
    poll_count: int = 0
    scheduled_time: int = 0
    start_time: int = 0
    update_time: int = 0
    end_time: int = 0
    queue_wait_time: int = 0
    start_delay_in_seconds: int = 0
    callback_after_seconds: int = 0
    response_timeout_seconds: int = 0
    # Conductor leaves these out when they are empty.
    correlation_id: str | msgspec.UnsetType = msgspec.UNSET
    retried_task_id: str | msgspec.UnsetType = msgspec.UNSET
    worker_id: str | msgspec.UnsetType = msgspec.UNSET
    domain: str | msgspec.UnsetType = msgspec.UNSET
    reason_for_incompletion: str | msgspec.UnsetType = msgspec.UNSET
    sub_workflow_id: str | msgspec.UnsetType = msgspec.UNSET
    workflow_task: Json | msgspec.UnsetType = msgspec.UNSET
    task_definition: Json | msgspec.UnsetType = msgspec.UNSET
    runtime_metadata: dict[str, str] | msgspec.UnsetType = msgspec.UNSET
    budgets: list[str] | msgspec.UnsetType = msgspec.UNSET  # ours: the runs that keep those over it
    traceparent: str | msgspec.UnsetType = msgspec.UNSET  # ours: its span, if its run is traced
    # Ours, and only for whoever does the task.
    session_id: str | msgspec.UnsetType = msgspec.UNSET
    state: Json | msgspec.UnsetType = msgspec.UNSET
    labels: dict[str, str] | msgspec.UnsetType = msgspec.UNSET
    scope: dict[str, str] | msgspec.UnsetType = msgspec.UNSET  # if a scoped key began its run

    @property
    def identity(self) -> str:
        """What every attempt at this task has in common, and no other task has."""
        identity = f"{self.workflow_instance_id}:{self.reference_task_name}:{self.iteration}"
        return f"{identity}:{self.epoch}" if self.epoch else identity

    def result(
        self, status: TaskStatus, output: Json | None = None, reason: str = ""
    ) -> "TaskResult":
        return TaskResult(self.workflow_instance_id, self.task_id, status, output or {}, reason)


class TaskResult(Wire):
    workflow_instance_id: Label
    task_id: Label
    status: TaskStatus | None = None  # only a lease extension may leave it out
    output_data: Json = {}
    reason_for_incompletion: Text = ""
    callback_after_seconds: Count = 0
    worker_id: Text = ""
    sub_workflow_id: Label = ""
    extend_lease: bool = False
    # From a handler: how long it has nothing to do unless the run that it watches changes.
    idle_seconds: Count = 0
    # With COMPLETED: the work has begun elsewhere, and an update from there will end the task.
    async_complete: bool = False
    # With FAILED: the request may have had its effect all the same.
    outcome_unknown: bool = False
    logs: list[Any] = []
    external_output_payload_storage_path: str = ""
