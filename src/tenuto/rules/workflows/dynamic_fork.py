"""FORK_JOIN_DYNAMIC: a branch for each task that its input lists.

The tasks' definitions are kept in the fork's row, from which the run makes their nodes.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tenuto.model.codec import Json, within_limits, without_nulls
from tenuto.model.definitions import WorkflowTask
from tenuto.model.errors import InvalidError, located
from tenuto.model.records import SecretSlot, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.wire import convert
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.data_secrets import check_listed_tasks
from tenuto.rules.workflows.fork import join_after, within_width
from tenuto.rules.workflows.inputs import control_task
from tenuto.rules.workflows.plan import FORK, SIMPLE, PlanNode
from tenuto.rules.workflows.run import WorkflowRun

Location = tuple[str | int, ...]


class _Branch(NamedTuple):
    source: Json
    # Each of its input parameters, and where that lies in the fork's input.
    origins: dict[str, Location]


def start(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    task = control_task(run, node, FORK)
    if not (join := join_after(run, node, task)):
        return []
    if task.input.get("forkTaskInputs") is not None:
        branches = within_width(_of_one_kind(node, task.input, run.has_forked))
    elif node.task.dynamic_fork_tasks_param:
        branches = within_width(_listed(node.task, task.input))
    else:
        branches = within_width(_deprecated(node.task, task.input))
    sources = [branch.source for branch in branches]
    refs = [source.get("taskReferenceName") for source in sources]
    task.input = within_limits(task.input | {"forkedTasks": refs, "forkedTaskDefs": sources})
    task.secrets = task.secrets + list(_moved_secrets(task, branches))
    check_listed_tasks(node.task, task)
    firsts = run.generate(task)
    finish(run, task, TaskStatus.COMPLETED)
    return [*firsts, join]


def _of_one_kind(node: PlanNode, given: Json, has_forked: bool) -> Iterator[_Branch]:
    kind = _read(given, "forkTaskType", str | None) or SIMPLE
    name = _read(given, "forkTaskName", str | None) or (node.ref if kind == SIMPLE else kind)
    common: Json = {"type": kind, "optional": node.task.optional}
    if workflow := _read(given, "forkTaskWorkflow", str | None):
        version = _read(given, "forkTaskWorkflowVersion", int | None)
        child = without_nulls({"name": workflow, "version": version})
        common |= {"type": "SUB_WORKFLOW", "subWorkflowParam": child}
    prefix = f"_{node.ref}_{name}" if has_forked else f"_{name}"
    for index, item in enumerate(_read(given, "forkTaskInputs", list)):
        location: Location = ("forkTaskInputs", index)
        inputs = item if isinstance(item, dict) else {"input": item}
        origins = _origins(item, location) if isinstance(item, dict) else {"input": location}
        source = {"name": name, "taskReferenceName": f"{prefix}_{index}"} | common
        yield _Branch(source | {"inputParameters": inputs | {"__index": index}}, origins)


def _listed(spec: WorkflowTask, given: Json) -> Iterator[_Branch]:
    tasks_key, inputs_key = spec.dynamic_fork_tasks_param, spec.dynamic_fork_tasks_input_param_name
    inputs = _read(given, inputs_key, dict[str, Json | None] | None) or {}
    for index, source in enumerate(_read(given, tasks_key, list[Json])):
        with located(f"`{tasks_key}[{index}]`"):
            listed = convert(source, WorkflowTask)
        ref, own = listed.task_reference_name, listed.input_parameters
        extra = inputs.get(ref) or {}
        origins = _origins(own, (tasks_key, index, "inputParameters"))
        origins |= _origins(extra, (inputs_key, ref))
        yield _Branch(source | {"inputParameters": own | extra}, origins)


def _deprecated(spec: WorkflowTask, given: Json) -> Iterator[_Branch]:
    key = spec.dynamic_fork_join_tasks_param
    if not key:
        raise InvalidError("expected a list in `forkTaskInputs`, or a `dynamicForkTasksParam`")
    for index, entry in enumerate(_read(_read(given, key, Json), "dynamicTasks", list[Json])):
        inputs = _read(entry, "input", Json | None) or {}
        source = {
            "name": _read(entry, "taskName", str),
            "taskReferenceName": _read(entry, "referenceName", str),
            "type": entry.get("type") or SIMPLE,
            "inputParameters": inputs,
        }
        yield _Branch(source, _origins(inputs, (key, "dynamicTasks", index, "input")))


def _read(given: Json, key: str, kind: object) -> Any:
    with located(f"`{key}`"):
        return convert(given.get(key), kind)


def _origins(inputs: Json, location: Location) -> dict[str, Location]:
    return {key: (*location, key) for key in inputs}


def _moved_secrets(fork: TaskRecord, branches: list[_Branch]) -> Iterator[SecretSlot]:
    """The secrets that the fork's author wrote follow their values into the branches."""
    moves: dict[Location, Location] = {
        origin: ("forkedTaskDefs", index, "inputParameters", key)
        for index, branch in enumerate(branches if fork.secrets else ())
        for key, origin in branch.origins.items()
        if key != "__index"
    }
    for slot in fork.secrets:
        for depth in range(1, len(slot.path) + 1):
            if target := moves.get(tuple(slot.path[:depth])):
                yield SecretSlot([*target, *slot.path[depth:]], slot.parts)
