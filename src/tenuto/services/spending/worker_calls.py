"""Budgets over what a worker spends: a model task that is left to it, or a passthrough agent."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.budgets import HELD_BY, NOT_SENT
from tenuto.model.records import Executor
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.rules.tasks import results
from tenuto.rules.tasks.public import public_task
from tenuto.rules.tasks.run import Run
from tenuto.services.spending.bills import Bill, RefusedError
from tenuto.services.spending.usage import calls_a_model, model_behind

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


@asynccontextmanager
async def within_budgets(
    engine: Engine, poll: AbstractAsyncContextManager[list[Task]]
) -> AsyncIterator[list[Task]]:
    """The polled tasks that their budgets allow. The others are put back, or fail."""
    async with poll as tasks:
        allowed, bills = [], []
        try:
            for task in tasks:
                find = partial(bill_for, engine, task.task_id)
                if task.budgets and (
                    bill := await engine.apply_with_retry(task.workflow_instance_id, find)
                ):
                    bills.append(bill)
                    if result := await _objection(bill, task):
                        record = partial(results.from_outside, result=result, actor="")
                        await engine.apply(task.workflow_instance_id, record)
                        continue
                allowed.append(task)
            yield allowed
        except BaseException:  # the poller has left, and the tasks go back into their queue
            for bill in bills:
                await bill.withdraw()
            raise


async def _objection(bill: Bill, task: Task) -> TaskResult | None:
    try:
        owner = await bill.enter()
    except RefusedError as refusal:
        return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, {NOT_SENT: True}, str(refusal))
    if owner is None:
        return None
    result = task.result(TaskStatus.IN_PROGRESS, {HELD_BY: owner})
    result.callback_after_seconds = _HELD_SECONDS
    return result
