"""Conductor's workflow and task definitions, with its defaults."""

from typing import Any, Literal, NamedTuple

from tenuto.model.codec import Json
from tenuto.model.wire import Bound, Count, Integer, Name, Text, Wire

CONCURRENCY = "concurrentExecLimit"
RATE = "rateLimitPerFrequency"


class TaskDef(Wire):
    name: str = ""
    retry_count: Count = 3
    retry_logic: Literal["FIXED", "LINEAR_BACKOFF", "EXPONENTIAL_BACKOFF"] = "FIXED"
    retry_delay_seconds: Count = 60
    backoff_scale_factor: Count = 1
    max_retry_delay_seconds: Count = 0
    backoff_jitter_ms: Count = 0
    timeout_seconds: Bound = 0
    response_timeout_seconds: Bound = 3600
    poll_timeout_seconds: Bound = 0
    total_timeout_seconds: Bound = 0
    timeout_policy: Literal["RETRY", "TIME_OUT_WF", "ALERT_ONLY"] = "TIME_OUT_WF"
    input_template: Json = {}
    runtime_metadata: list[str] = []
    concurrent_exec_limit: Bound = 0
    rate_limit_per_frequency: Bound = 0
    rate_limit_frequency_in_seconds: Count = 1


class WorkflowTask(Wire):
    name: Name
    task_reference_name: Name
    type: Name = "SIMPLE"
    input_parameters: Json = {}
    optional: bool = False
    permissive: bool = False
    async_complete: bool = False
    start_delay: Bound = 0
    retry_count: Count | None = None
    task_definition: TaskDef | None = None
    evaluator_type: str = ""
    expression: str = ""
    decision_cases: dict[str, list["WorkflowTask"]] = {}
    default_case: list["WorkflowTask"] = []
    fork_tasks: list[list["WorkflowTask"]] = []
    sub_workflow_param: Json = {}
    join_on: list[str] = []
    case_value_param: str = ""
    case_expression: str = ""
    loop_condition: Text = ""
    items: str = ""
    dynamic_task_name_param: str = ""
    dynamic_fork_tasks_param: str = ""
    dynamic_fork_tasks_input_param_name: str = ""
    dynamic_fork_join_tasks_param: str = ""
    default_exclusive_join_task: list[str] = []
    loop_over: list["WorkflowTask"] = []


class WorkflowDef(Wire):
    name: Name
    tasks: list[WorkflowTask]
    version: Count = 1
    schema_version: Integer = 2
    description: Text = ""
    input_template: Json = {}
    output_parameters: Json = {}
    failure_workflow: str = ""
    failure_workflow_version: Count | None = None
    restartable: bool = True
    variables: dict[str, Any] = {}
    timeout_seconds: Bound = 0
    timeout_policy: Literal["TIME_OUT_WF", "ALERT_ONLY"] = "ALERT_ONLY"


class Limit(NamedTuple):
    """A task definition's limit of N is N numbered slots, each with one holder."""

    name: str  # of the task definition
    setting: str
    most: int
    window_ms: int = 0  # how long a slot stays taken; 0 is for as long as its task is in progress


class Slot(NamedTuple):
    limit: Limit
    number: int


Limits = tuple[Limit, ...]
Permit = tuple[Slot, ...]  # a slot under each of a task's limits


def model_def_name(model: str) -> str:
    """The name of a model's task definition. A provider's case does not matter."""
    provider, slash, name = model.partition("/")
    return provider.lower() + slash + name


def limited_as(limits: Limits) -> str:
    """What tasks share in a queue if one full limit holds them all."""
    return " ".join(dict.fromkeys(limit.name for limit in limits))
