"""Checks on workflow and task definitions. Each returns warnings, or raises `InvalidError`.

Only what Conductor refuses is refused. Any other mistake is a warning.
"""

import re
from collections.abc import Iterator

from tenuto.model.codec import Json
from tenuto.model.definitions import TaskDef, WorkflowDef, WorkflowTask
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import Name, convert
from tenuto.rules.definitions.fields import unused_fields, warn_of
from tenuto.rules.definitions.task_types import branch_script, check_task, task_warnings
from tenuto.rules.expressions import Template, UnsupportedError
from tenuto.rules.workflows.flow_record import function_node
from tenuto.rules.workflows.plan import Plan
from tenuto.rules.workflows.scope import TASK_ID

_VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
# Conductor exports this with a value. It only qualifies another field, which does get a warning.
_EXPORTED_DEFAULT = "enforceSchema"
# The Python SDK writes this into every workflow that it builds, with no policy to enforce it.
_SDK_TIMEOUT_SECONDS = 60
_MODEL_FIELDS = {
    "name",
    "concurrent_exec_limit",
    "rate_limit_per_frequency",
    "rate_limit_frequency_in_seconds",
}


def check_workflow(plan: Plan) -> list[str]:
    definition = plan.definition
    if not definition.tasks:
        raise InvalidError("`tasks` cannot be empty")
    if definition.schema_version != 2:
        raise InvalidError("`schemaVersion` must be 2")
    tasks = list(_every_task(definition.tasks, plan.source["tasks"]))
    known = {"workflow", TASK_ID, *(task.task_reference_name for task, _ in tasks)}
    top_level = {task.task_reference_name for task in definition.tasks}
    warnings = []
    for task, source in tasks:
        where = f"Task '{task.task_reference_name}'"
        inputs = Template(task.input_parameters)
        with located(where):
            check_task(task, source)
        found = [*task_warnings(task), *_faults("inputParameters", inputs)]
        if task.task_reference_name in top_level:
            found += _check_inputs(where, inputs, known)
        if task.task_definition:
            found += _faults("inputTemplate", Template(task.task_definition.input_template))
            found += _idle_timeouts(task.task_definition)
        warnings += [f"{where}: {warning}" for warning in found]
    warnings += _faults("outputParameters", plan.output)
    chosen_timeout = definition.timeout_seconds not in (0, _SDK_TIMEOUT_SECONDS)
    if chosen_timeout and definition.timeout_policy == "ALERT_ONLY":
        warnings.append("timeoutSeconds has no effect unless timeoutPolicy is TIME_OUT_WF")
    # A Python workflow's function checks its input against this schema.
    source = plan.source | {"inputSchema": None} if function_node(plan) else plan.source
    return warnings + _unused(source, WorkflowDef)


def scripts_to_check(plan: Plan) -> Iterator[tuple[str, str]]:
    """The JavaScript that must parse, each with where it is."""
    for task, _ in _every_task(plan.definition.tasks, plan.source["tasks"]):
        if script := branch_script(task):
            yield f"Task '{task.task_reference_name}': `{script[0]}` must be JavaScript", script[1]


def check_task_def(source: Json) -> list[str]:
    policy = convert(source, TaskDef)
    with located("`name`"):
        convert(policy.name, Name)
    with located(f"Task definition '{policy.name}'"):
        if policy.response_timeout_seconds < 1:
            raise InvalidError("responseTimeoutSeconds must be at least 1")
        if 0 < policy.timeout_seconds < policy.response_timeout_seconds:
            raise InvalidError(
                f"responseTimeoutSeconds ({policy.response_timeout_seconds}) cannot be more than "
                f"timeoutSeconds ({policy.timeout_seconds})"
            )
        if 0 < policy.total_timeout_seconds < policy.timeout_seconds:
            raise InvalidError("timeoutSeconds cannot be more than totalTimeoutSeconds")
    faults = _faults("inputTemplate", Template(policy.input_template))
    return faults + _idle_timeouts(policy) + _idle_for_a_model(policy) + _unused(source, TaskDef)


def _idle_for_a_model(policy: TaskDef) -> list[str]:
    """A worker's task may have such a name too. Exports hold every default, so those pass."""
    if "/" not in policy.name:
        return []
    default = TaskDef()
    idle = [
        written
        for name, written in zip(
            TaskDef.__struct_fields__, TaskDef.__struct_encode_fields__, strict=True
        )
        if name not in _MODEL_FIELDS and getattr(policy, name) != getattr(default, name)
    ]
    if not idle:
        return []
    return [f"If this names a model, these fields have no effect on its calls: {', '.join(idle)}"]


def _idle_timeouts(policy: TaskDef) -> list[str]:
    timeouts = policy.timeout_seconds, policy.poll_timeout_seconds, policy.total_timeout_seconds
    if policy.timeout_policy != "ALERT_ONLY" or not any(timeouts):
        return []
    return ["timeoutPolicy ALERT_ONLY raises no alert and ends no task: use RETRY or TIME_OUT_WF"]


def _every_task(
    tasks: list[WorkflowTask], sources: list[Json]
) -> Iterator[tuple[WorkflowTask, Json]]:
    for task, source in zip(tasks, sources, strict=True):
        yield task, source
        for case, branch in task.decision_cases.items():
            yield from _every_task(branch, source["decisionCases"][case])
        for position, branch in enumerate(task.fork_tasks):
            yield from _every_task(branch, source["forkTasks"][position])
        yield from _every_task(task.default_case, source.get("defaultCase") or [])
        yield from _every_task(task.loop_over, source.get("loopOver") or [])


def _check_inputs(where: str, inputs: Template, known: set[str]) -> Iterator[str]:
    """Conductor is strict only with the tasks at the top level."""
    for fault in inputs.faults:
        if not isinstance(fault, UnsupportedError):
            raise InvalidError(f"{where}: inputParameters: {fault}")
    for root in sorted(inputs.roots - known):
        if not _VARIABLE_NAME.fullmatch(root):
            raise InvalidError(
                f"{where} refers to '{root}', which is not a task: an expression must begin with "
                "`workflow` or a taskReferenceName"
            )
        yield f"${{{root}}} is null; to read CONDUCTOR_ENV_{root}, write ${{workflow.env.{root}}}"


def _faults(field: str, template: Template) -> list[str]:
    return [f"{field}: {fault}" for fault in template.faults]


def _unused(source: Json, kind: type) -> list[str]:
    return warn_of([p for p in unused_fields(source, kind) if not p.endswith(_EXPORTED_DEFAULT)])
