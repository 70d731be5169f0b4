"""DYNAMIC: a task whose type one of its inputs names."""

import dataclasses

from msgspec.structs import replace

from tenuto.model.errors import InvalidError, located
from tenuto.model.tasks import HUMAN
from tenuto.model.wire import Name, convert
from tenuto.rules.workflows.plan import NOOP, SET_VARIABLE, SIMPLE, STRUCTURAL, WAIT, PlanNode
from tenuto.rules.workflows.run import WorkflowRun
from tenuto.rules.workflows.scope import RunScope

_RUN_BY_RULES = (HUMAN, NOOP, SET_VARIABLE, WAIT, "SUB_WORKFLOW", "START_WORKFLOW")


def start(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    """Has no task of its own: it hands over to a copy of its node that has the type."""
    spec, key = node.task, node.task.dynamic_task_name_param
    given = run.correction_for(node) or {}
    if key not in given:
        given = node.input.evaluate(RunScope(run))[0]
    with located(f"`{key}`, which names the task to run"):
        name = convert(given.get(key), Name)
    if name in STRUCTURAL:
        raise InvalidError(f"a DYNAMIC task cannot be a {name}")
    runs_here = name in _RUN_BY_RULES or run.environment.has_handler(name)
    spec = replace(spec, type=name if runs_here else SIMPLE)
    if not runs_here or run.environment.task_def(name):  # it counts against that name's limits
        policy = spec.task_definition or run.environment.task_def(spec.name)
        spec = replace(spec, name=name, task_definition=policy)
    return [dataclasses.replace(node, task=spec)]
