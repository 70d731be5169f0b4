"""The input of a task that starts another run."""

from tenuto.model.codec import Json, within_limits, without_nulls
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import SUB_WORKFLOW
from tenuto.rules.expressions import Template
from tenuto.rules.workflows.scope import RunScope

_INPUT_NAMES = {
    "name": "subWorkflowName",
    "version": "subWorkflowVersion",
    "taskToDomain": "subWorkflowTaskToDomain",
    "priority": "priority",
    "workflowDefinition": "subWorkflowDefinition",
}


def unused_keys(param: Json) -> list[str]:
    return [key for key, value in param.items() if value and key not in _INPUT_NAMES]


def address(task: TaskRecord, param: Json, scope: RunScope) -> None:
    """Put a SUB_WORKFLOW's evaluated inputs beside the name of the child that they are for."""
    if task.type == SUB_WORKFLOW:
        wanted = {name: param.get(key) for key, name in _INPUT_NAMES.items()}
        # The expressions in a definition that is written out belong to the child.
        literal = {k: v for k, v in wanted.items() if k.endswith("Definition") and type(v) is dict}
        computed, slots = Template(wanted | dict.fromkeys(literal)).evaluate(scope)
        child = without_nulls(computed) | literal
        task.input = within_limits(child | {"workflowInput": task.input})
        task.secrets = task.secrets + slots
    refuse_secrets(task)


def refuse_secrets(task: TaskRecord) -> None:
    if task.secrets:
        raise InvalidError(
            "a secret cannot be handed to another run, whose input is stored and shown: "
            "have that run's own tasks refer to it"
        )
