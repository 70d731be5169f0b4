"""A Python workflow has no plan to draw, so its graph is the calls that it has made so far."""

from collections.abc import Callable, Sequence

from tenuto.console.graph import blocks
from tenuto.console.graph.blocks import Block, Lane
from tenuto.model.definitions import WorkflowTask
from tenuto.model.flows import STEP, step_queue
from tenuto.model.tasks import SUCCESSFUL, Task

# Beyond these, calls become tiles.
_MOST_ABREAST = 6
_MOST_ROWS = 30


def with_calls(
    function: Block, tasks: Sequence[Task], boxes: Callable[[Sequence[WorkflowTask]], Block]
) -> Block:
    """Under the function come its calls in order. Those that overlap in time share a row."""
    own = {task.reference_task_name for task in tasks[:1]}
    rows = _rows([task for task in tasks if task.reference_task_name not in own])
    if len(rows) > _MOST_ROWS:
        rows = [[task for row in rows for task in row]]
    drawn = function._replace(left=bool(rows))
    for row in rows:
        if len(row) > _MOST_ABREAST:
            named = [(task.reference_task_name, task) for task in row]
            left = all(task.status in SUCCESSFUL for task in row)
            drawn = blocks.column([drawn, blocks.tiles(_caption(row), named, left)])
        elif len(row) > 1:
            drawn = blocks.branching(drawn, [Lane(boxes([_spec(task)])) for task in row])
        else:
            drawn = blocks.column([drawn, boxes([_spec(row[0])])])
    return drawn


def _rows(attempts: Sequence[Task]) -> list[list[Task]]:
    """A call lasts from its first attempt's start to its latest attempt's end."""
    latest = {task.reference_task_name: task for task in attempts}
    rows: list[list[Task]] = []
    busy_until = 0.0
    for attempt in attempts:
        if call := latest.pop(attempt.reference_task_name, None):
            if attempt.scheduled_time >= busy_until:
                rows.append([])
            rows[-1].append(call)
            ended = call.end_time or float("inf")
            busy_until = max(busy_until, ended, attempt.scheduled_time + 1)
    return rows


def _caption(row: Sequence[Task]) -> str:
    names = {call.reference_task_name.rpartition("_")[0] for call in row}
    return f"{len(row):,} calls" + (f" of {names.pop():.24}" if len(names) == 1 else "")


def _spec(call: Task) -> WorkflowTask:
    kind = STEP if call.task_type.endswith(step_queue("")) else call.task_type
    return WorkflowTask(call.task_def_name, call.reference_task_name, kind)
