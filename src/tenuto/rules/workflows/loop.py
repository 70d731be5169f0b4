"""DO_WHILE: run a body again while a condition holds, or once for each item of a list.

The loop's row holds only its position. The outputs of its passes are read from their own tasks.
"""

import re
from typing import Any

from tenuto.model.codec import Json, within_limits
from tenuto.model.errors import InvalidError, located
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.wire import Count, convert
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.workflows.inputs import ask, control_task, fill_input, refuse, take_answer
from tenuto.rules.workflows.plan import DO_WHILE, PlanNode
from tenuto.rules.workflows.run import WorkflowRun
from tenuto.rules.workflows.scope import RunScope

_POSITION = r"""['"]?\]?(?:\.|\[['"])(?:iteration|loopItem|loopIndex)\b"""


def start(run: WorkflowRun, node: PlanNode) -> list[PlanNode]:
    if node.loop:
        raise InvalidError("a DO_WHILE cannot be inside another: put it in a SUB_WORKFLOW")
    task = control_task(run, node, DO_WHILE)
    _passes_to_keep(task)  # a bad number is refused before anything has run
    task.output = {"iteration": 0}
    return _next_pass(run, node, task)


def pass_ended(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> list[PlanNode]:
    fill_input(run, node, task, node.pass_input)
    if keep := _passes_to_keep(task):
        run.forget_pass(task, task.iteration - keep)
    condition = node.task.loop_condition.strip(" \n;")
    has_items = _items(run, node, task) is not None
    if condition == "true" or (has_items and not condition):
        return _next_pass(run, node, task)
    if condition in ("", "false"):
        _complete(run, node, task)
    else:
        ask(run, task)
    return []


def question(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> Json:
    condition = node.task.loop_condition
    # Earlier passes go along only if they may be read, or each pass would cost more than the last.
    reads_passes = re.search(rf"""[.'"]{re.escape(node.ref)}(?!\w|{_POSITION})""", condition)
    body = {ref: run.current[ref].output for ref in node.body_refs if ref in run.current}
    item = {key: value for key, value in task.output.items() if key != "iteration"}
    own = {node.ref: run.task_output(task) if reads_passes else task.output}
    return {"source": condition, "bindings": task.input | item | body | own}


def answered(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> list[PlanNode]:
    answer = take_answer(run, task)
    result = answer.get("result")
    if "error" in answer:
        refuse(run, task, f"The loopCondition of task '{node.ref}': {answer['error']}")
    elif isinstance(result, int | float) and result > 0:
        return _next_pass(run, node, task)
    else:
        _complete(run, node, task)
    return []


def _next_pass(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> list[PlanNode]:
    items, index = _items(run, node, task), task.iteration
    if items is not None and index >= len(items):
        _complete(run, node, task)
        return []
    item = {} if items is None else {"loopItem": items[index], "loopIndex": index}
    task.output = within_limits({"iteration": index + 1} | item)
    task.iteration += 1
    run.touch(task)
    return [node.body] if node.body else []


def _complete(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> None:
    if node.pass_input:
        fill_input(run, node, task)  # the list comes back, for those who read the task
    finish(run, task, TaskStatus.COMPLETED)


def _passes_to_keep(task: TaskRecord) -> int:
    with located("`keepLastN`"):
        return convert(task.input.get("keepLastN") or 0, Count)


def _items(run: WorkflowRun, node: PlanNode, task: TaskRecord) -> list[Any] | None:
    if "_items" in task.input and not node.task.items:
        items = task.input["_items"]
    elif node.items:
        items = node.items.evaluate(RunScope(run))[0]
    else:
        return None
    if items is None:
        return []
    return items if isinstance(items, list) else [items]
