"""Conductor's cron schedules, and the record of each time that one fires."""

from typing import Annotated, Literal

from msgspec import Meta

from tenuto.model.codec import Json
from tenuto.model.wire import Label, Name, Text, Wire
from tenuto.model.workflows import StartWorkflowRequest

Moment = Annotated[int, Meta(ge=0, lt=2**47)]  # epoch milliseconds, well short of the year 9999


class Schedule(Wire, omit_defaults=False):
    name: Name
    cron_expression: Label
    start_workflow_request: StartWorkflowRequest
    zone_id: Label = "UTC"
    description: Text = ""
    paused: bool = False
    paused_reason: Text | None = None
    run_catchup_schedule_instances: bool = False
    schedule_start_time: Moment | None = None
    schedule_end_time: Moment | None = None
    tags: list[Json] = []
    created_by: Label = ""
    updated_by: Label = ""
    # The server sets these.
    create_time: int = 0
    updated_time: int = 0
    next_run_time: int | None = None


class Firing(Wire):
    execution_id: str
    schedule_name: str
    scheduled_time: int
    execution_time: int
    zone_id: str
    start_workflow_request: StartWorkflowRequest
    workflow_name: str
    state: Literal["EXECUTED", "FAILED"]
    workflow_id: str = ""
    reason: str = ""
