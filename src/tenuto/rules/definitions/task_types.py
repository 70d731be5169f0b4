"""What each built-in task type needs of its definition."""

from collections.abc import Iterator
from difflib import get_close_matches

from tenuto.model import tasks
from tenuto.model.codec import Json, as_text
from tenuto.model.definitions import WorkflowTask
from tenuto.model.errors import InvalidError
from tenuto.model.scripts import JAVASCRIPT_EVALUATORS, VALUE_PARAM
from tenuto.model.tasks import HTTP, HUMAN, INLINE, WAITING_TYPES
from tenuto.rules.json_schema import schema_for
from tenuto.rules.workflows import state, sub_workflow, waiting
from tenuto.rules.workflows.interpreter import OPERATORS
from tenuto.rules.workflows.plan import SIMPLE, SWITCH, TERMINATE, WAIT

_HANDED_OUT = (
    *(SIMPLE, "DYNAMIC", HTTP, "SUB_WORKFLOW", "START_WORKFLOW"),
    *(INLINE, tasks.LAMBDA, tasks.JSON_JQ_TRANSFORM),
    *tasks.AGENT_TYPES,
    *tasks.MODEL_AND_MCP_TYPES,
)
_BUILT_IN = (*_HANDED_OUT, *WAITING_TYPES, *OPERATORS)

# Each entry is a field, or several of which one will do.
_NEEDED_FIELDS = {
    SWITCH: ("evaluatorType", "expression", "decisionCases"),
    "DECISION": ("caseValueParam caseExpression", "decisionCases"),
    "DO_WHILE": ("loopOver",),
    "DYNAMIC": ("dynamicTaskNameParam",),
    "FORK_JOIN": ("forkTasks",),
    "SUB_WORKFLOW": ("subWorkflowParam",),
}


def check_task(task: WorkflowTask, source: Json) -> None:
    for choices in map(str.split, _NEEDED_FIELDS.get(task.type, ())):
        if not any(source.get(field) for field in choices):
            raise InvalidError(f"a {task.type} needs `{'` or `'.join(choices)}`")
    if task.type == "DO_WHILE" and source.get("loopCondition") is None:
        if not task.items and "_items" not in task.input_parameters:
            raise InvalidError("a DO_WHILE needs `loopCondition` or `items`")
    elif task.type == WAIT:
        _check_wait(task.input_parameters.get("duration"), task.input_parameters.get("until"))
    elif task.type == TERMINATE:
        if task.input_parameters.get("terminationStatus") not in state.STATUSES:
            raise InvalidError(f"`terminationStatus` must be one of {', '.join(state.STATUSES)}")
        if task.optional:
            raise InvalidError("a TERMINATE cannot be `optional`")


def task_warnings(task: WorkflowTask) -> Iterator[str]:
    if task.type not in _BUILT_IN:
        close = get_close_matches(task.type.upper(), _BUILT_IN, n=1, cutoff=0.8)
        hint = f" (did you mean {close[0]}?)" if close else ""
        yield (
            f"the type {task.type} is not built in{hint}, "
            "so it waits for a worker that polls for it"
        )
        return
    evaluator = {SWITCH: task.evaluator_type, INLINE: task.input_parameters.get("evaluatorType")}
    named = str(evaluator.get(task.type) or "javascript")
    if named not in (*JAVASCRIPT_EVALUATORS, VALUE_PARAM) and "${" not in named:
        yield f"the evaluator '{named}' is not supported, and will fail"
    if (task.type, named) == (SWITCH, VALUE_PARAM) and task.expression not in task.input_parameters:
        yield f"the expression '{task.expression}' names none of its inputParameters"
    if task.async_complete and task.type != HTTP:
        yield f"asyncComplete has no effect on a {task.type}"
    for key in sub_workflow.unused_keys(task.sub_workflow_param):
        yield f"subWorkflowParam.{key} has no effect"
    if task.type == HUMAN:
        for gap in _schema_gaps(task.input_parameters.get("responseSchema")):
            yield f"answers are not checked against this part of `responseSchema`: {gap}"
    if task.type in _HANDED_OUT:
        return
    if task.start_delay:
        yield f"startDelay has no effect on a {task.type}"
    if task.type not in WAITING_TYPES and _has_timeout(task):
        yield f"timeouts have no effect on a {task.type}"
    if task.type not in WAITING_TYPES and _has_limit(task):
        yield f"concurrency and rate limits have no effect on a {task.type}"


def branch_script(task: WorkflowTask) -> tuple[str, str] | None:
    """The field and the JavaScript by which a task chooses a branch. Conductor checks no other."""
    if task.type == SWITCH and task.evaluator_type == "javascript":
        return "expression", task.expression
    if task.type == "DECISION" and task.case_expression:
        return "caseExpression", task.case_expression
    return None


def _check_wait(duration: object, until: object) -> None:
    if duration and until:
        raise InvalidError("a WAIT takes `duration` or `until`, not both")
    if duration and "${" not in as_text(duration):
        waiting.duration_seconds(as_text(duration))


def _schema_gaps(schema: object) -> list[str]:
    if schema is None or "${" in as_text(schema):  # only a run knows what an expression gives
        return []
    if not isinstance(schema, dict):
        return ["all of it, as it is not an object"]
    return schema_for(schema).gaps


def _has_limit(task: WorkflowTask) -> bool:
    policy = task.task_definition
    return bool(policy and (policy.concurrent_exec_limit or policy.rate_limit_per_frequency))


def _has_timeout(task: WorkflowTask) -> bool:
    policy = task.task_definition
    return policy is not None and any(
        (policy.timeout_seconds, policy.poll_timeout_seconds, policy.total_timeout_seconds)
    )
