"""Budgets over what a worker spends: a model task that is left to it, or a passthrough agent."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.budgets import HELD_BY, NOT_SENT
from tenuto.model.records import Executor
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.rules.tasks import results
from tenuto.rules.tasks.model_calls import calls_a_model, model_behind
from tenuto.rules.tasks.public import public_task
from tenuto.rules.tasks.run import Run
from tenuto.services.spending.bills import Bill, RefusedError
from tenuto.services.spending.label_budgets import LabelBill

_HELD_SECONDS = 2  # until a task that awaits a top-up is offered again


def bill_for(engine: Engine, task_id: str, run: Run) -> Bill | None:
    """None unless the task is a worker's, calls a model, and is under a budget."""
    task = run.by_id.get(task_id)
    if not (
        run.execution.budgets and task and task.executor is Executor.WORKER and calls_a_model(task)
    ):
        return None
    view = public_task(run, task, run.task_input(task))
    return Bill(engine, view, model_behind(task), run.execution.prices)


def _label_bill_for(engine: Engine, task_id: str, run: Run) -> LabelBill | None:
    task = run.by_id.get(task_id)
    if not (task and calls_a_model(task)):
        return None
    return LabelBill(engine, run.id, run.execution.labels, model_behind(task))


@asynccontextmanager
async def within_budgets(
    engine: Engine, poll: AbstractAsyncContextManager[list[Task]]
) -> AsyncIterator[list[Task]]:
    """The polled tasks that their budgets allow. The others are put back, or fail."""
    async with poll as tasks:
        allowed = []
        bills: list[Bill | LabelBill] = []
        try:
            for task in tasks:
                if result := await _objection(engine, task, bills):
                    record = partial(results.from_outside, result=result, actor="")
                    await engine.apply(task.workflow_instance_id, record)
                else:
                    allowed.append(task)
            yield allowed
        except BaseException:  # the poller has left, and the tasks go back into their queue
            for bill in bills:
                await bill.withdraw()
            raise


async def _objection(
    engine: Engine, task: Task, bills: list[Bill | LabelBill]
) -> TaskResult | None:
    """Adds the bills that it enters to `bills`."""
    run_id, of_labels, owner = task.workflow_instance_id, None, None
    try:
        find_labels = partial(_label_bill_for, engine, task.task_id)
        if task.labels and (of_labels := await engine.apply_with_retry(run_id, find_labels)):
            bills.append(of_labels)
            if not await of_labels.enter():
                owner = run_id
            elif HELD_BY in task.output_data:
                await of_labels.stop_asking()
        find = partial(bill_for, engine, task.task_id)
        if task.budgets and not owner and (bill := await engine.apply_with_retry(run_id, find)):
            bills.append(bill)
            owner = await bill.enter()
        if owner is None:
            return None
        result = task.result(TaskStatus.IN_PROGRESS, {HELD_BY: owner})
        result.callback_after_seconds = _HELD_SECONDS
    except RefusedError as refusal:
        result = task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, {NOT_SENT: True}, str(refusal))
    if of_labels:
        await of_labels.withdraw()
    return result
