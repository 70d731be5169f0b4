"""Checks on workflow and task definitions. Each returns warnings, or raises `InvalidError`."""

from tenuto.model.codec import Json
from tenuto.model.definitions import TaskDef, WorkflowDef, WorkflowTask
from tenuto.model.errors import InvalidError, located
from tenuto.model.tasks import AGENT, HUMAN
from tenuto.model.wire import Name, convert
from tenuto.rules.definitions.fields import unused_fields, warn_of
from tenuto.rules.expressions import Template
from tenuto.rules.workflows import switch, terminate
from tenuto.rules.workflows.interpreter import OPERATORS
from tenuto.rules.workflows.plan import FORK_JOIN, SIMPLE, SWITCH, TERMINATE, Plan
from tenuto.rules.workflows.scope import TASK_ID

# Conductor exports these with a value. Each only qualifies another field, which does get a warning.
_EXPORTED_DEFAULTS = ("rateLimitFrequencyInSeconds", "enforceSchema")
# The Python SDK writes this into every workflow that it builds, with no policy to enforce it.
_SDK_TIMEOUT_SECONDS = 60


def check_workflow(plan: Plan) -> list[str]:
    definition = plan.definition
    if not definition.tasks:
        raise InvalidError("`tasks` cannot be empty")
    if definition.schema_version != 2:
        raise InvalidError("`schemaVersion` must be 2")
    known = {"workflow", TASK_ID, *plan.nodes}
    for task in definition.tasks:
        ref = task.task_reference_name
        if unknown := plan.nodes[ref].input.roots - known:
            raise InvalidError(f"Task '{ref}' refers to '{min(unknown)}', which is not a task")
    warnings = []
    for ref, node in reversed(plan.nodes.items()):
        with located(f"Task '{ref}'"):
            _check_task(node.task)
        if warning := _task_warning(node.task):
            warnings.append(f"Task '{ref}': {warning}")
    chosen_timeout = definition.timeout_seconds not in (0, _SDK_TIMEOUT_SECONDS)
    if chosen_timeout and definition.timeout_policy == "ALERT_ONLY":
        warnings.append("timeoutSeconds has no effect unless timeoutPolicy is TIME_OUT_WF")
    return warnings + _unused(plan.source, WorkflowDef)


def check_task_def(source: Json) -> list[str]:
    policy = convert(source, TaskDef)
    with located("`name`"):
        convert(policy.name, Name)
    with located(f"Task definition '{policy.name}'"):
        _check_template(policy)
        if policy.response_timeout_seconds < 1:
            raise InvalidError("responseTimeoutSeconds must be at least 1")
        if 0 < policy.timeout_seconds < policy.response_timeout_seconds:
            raise InvalidError(
                f"responseTimeoutSeconds ({policy.response_timeout_seconds}) cannot be more than "
                f"timeoutSeconds ({policy.timeout_seconds})"
            )
        if 0 < policy.total_timeout_seconds < policy.timeout_seconds:
            raise InvalidError("timeoutSeconds cannot be more than totalTimeoutSeconds")
    return _unused(source, TaskDef)


def _check_task(task: WorkflowTask) -> None:
    if task.task_definition:
        _check_template(task.task_definition)
    if task.type == SWITCH and not (
        task.evaluator_type and task.expression and task.decision_cases
    ):
        raise InvalidError("a SWITCH needs `evaluatorType`, `expression` and `decisionCases`")
    if task.type == FORK_JOIN and not task.fork_tasks:
        raise InvalidError("a FORK_JOIN needs `forkTasks`")
    if task.type == TERMINATE:
        if task.input_parameters.get("terminationStatus") not in terminate.STATUSES:
            raise InvalidError(
                f"`terminationStatus` must be one of {', '.join(terminate.STATUSES)}"
            )
        if task.optional:
            raise InvalidError("a TERMINATE cannot be `optional`")


def _check_template(policy: TaskDef) -> None:
    with located("inputTemplate"):
        Template(policy.input_template)


def _task_warning(task: WorkflowTask) -> str | None:
    if task.type == SWITCH and task.evaluator_type != switch.EVALUATOR:
        return f"the evaluator '{task.evaluator_type}' is not supported, and will fail"
    if task.type == SWITCH and task.expression not in task.input_parameters:
        return f"the expression '{task.expression}' names none of its inputParameters"
    if task.type in OPERATORS and task.task_definition and _has_timeout(task.task_definition):
        return f"timeouts have no effect on a {task.type}"
    if task.type in (HUMAN, *OPERATORS):
        return f"startDelay has no effect on a {task.type}" if task.start_delay else None
    if task.type not in (SIMPLE, AGENT):
        return f"the type {task.type} is not built in, so it waits for a worker that polls for it"
    return None


def _has_timeout(policy: TaskDef) -> bool:
    return any((policy.timeout_seconds, policy.poll_timeout_seconds, policy.total_timeout_seconds))


def _unused(source: Json, kind: type) -> list[str]:
    return warn_of([p for p in unused_fields(source, kind) if not p.endswith(_EXPORTED_DEFAULTS)])
