"""Keeping data from asking for a secret. It may come from any worker, caller or model."""

from tenuto.model import tasks
from tenuto.model.codec import Json
from tenuto.model.definitions import WorkflowTask
from tenuto.model.errors import InvalidError
from tenuto.model.guardrails import REGEX_SEARCH
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import AGENT, START_WORKFLOW, SUB_WORKFLOW
from tenuto.rules.secret_names import ADDRESS_INPUTS, members, named_by_agent, named_by_workflow
from tenuto.rules.workflows.plan import FORK_JOIN_DYNAMIC, SIMPLE, PlanNode
from tenuto.rules.workflows.run import WorkflowRun

_CALLS = (tasks.HTTP, tasks.CALL_MCP_TOOL, tasks.LIST_MCP_TOOLS, tasks.LIST_API_TOOLS)
_BUILT_IN = (
    *_CALLS,
    *tasks.AGENT_TYPES,
    *tasks.MODEL_TYPES,
    tasks.CONDITION,
    tasks.INLINE,
    tasks.JSON_JQ_TRANSFORM,
    tasks.LAMBDA,
    REGEX_SEARCH,
)


def check_child_definition(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> None:
    """A definition that a task hands to another run may name only what the task's author wrote."""
    named = _named_for_child(run, task)
    if not named or task.correction is not None:  # which an operator wrote
        return
    if run.flow:
        named -= named_by_agent(run.flow.function.source)
    elif _is_forked(run, node):
        forks = [each for each in run.plan.nodes.values() if each.task.type == FORK_JOIN_DYNAMIC]
        named -= named_by_agent([fork.source for fork in forks])
    else:
        named -= _named_with_templates(run, node.source)
    if named:
        raise InvalidError(
            f"a definition that comes from data cannot name a secret, as this does "
            f"{', '.join(sorted(named))}: write it in the task, or register it and pass its name"
        )


def check_template_secrets(run: WorkflowRun, node: PlanNode, given: Json) -> None:
    """For a task that gets secrets from an `inputTemplate`."""
    if _is_forked(run, node):
        _refuse_diversion(node.source, given)


def check_listed_tasks(spec: WorkflowTask, fork: TaskRecord) -> None:
    """For a fork whose author wrote secrets into the inputs of tasks that data lists."""
    key = spec.dynamic_fork_tasks_param
    is_written = isinstance(spec.input_parameters.get(key), list)
    if not key or is_written or fork.input.get("forkTaskInputs") is not None:
        return
    for slot in fork.secrets:
        if slot.path[0] == "forkedTaskDefs":
            listed = fork.input[key][slot.path[1]]
            _refuse_diversion(listed, listed)


def _refuse_diversion(source: Json, data: Json) -> None:
    """A worker needs its own grant, and a call may go where the secret's author sends it."""
    kind, name = source.get("type") or SIMPLE, source.get("name")
    if kind == SIMPLE and name not in _BUILT_IN:
        return
    if kind not in _CALLS or any(key in ADDRESS_INPUTS for key, _ in members(data)):
        raise InvalidError(
            f"the forked task '{name}' would get a secret, so it must be a worker's task, "
            "or a call whose address is written beside the secret"
        )


def _named_for_child(run: WorkflowRun, task: TaskRecord) -> set[str]:
    given = task.input
    if task.type == AGENT:
        return named_by_agent([given.get("agentConfig"), given.get("rawConfig")])
    if task.type == SUB_WORKFLOW:
        return _named_with_templates(run, given.get("subWorkflowDefinition"))
    if task.type == START_WORKFLOW and isinstance(request := given.get("startWorkflow"), dict):
        return _named_with_templates(run, request.get("workflowDef"))
    return set()


def _is_forked(run: WorkflowRun, node: PlanNode) -> bool:
    written = run.plan.nodes.get(node.ref)
    return written is None or written.source is not node.source


def _named_with_templates(run: WorkflowRun, source: object) -> set[str]:
    """A task gets the secrets in the `inputTemplate` that is registered under its name."""
    names = {str(value) for key, value in members(source) if key == "name"}
    policies = filter(None, map(run.environment.task_def, names))
    return named_by_workflow([source, *(policy.input_template for policy in policies)])
