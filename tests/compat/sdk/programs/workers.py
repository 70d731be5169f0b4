"""The SDK's own runner, which starts a process for each worker."""

from conductor.client.automator.task_handler import TaskHandler
from conductor.client.configuration.configuration import Configuration
from conductor.client.context.task_context import TaskInProgress, get_task_context
from conductor.client.http.models import TaskDef
from conductor.client.worker.exception import NonRetryableException
from conductor.client.worker.worker_task import worker_task

from .common import definition, ended, history, metadata, same, tasks, workflows

RETRY_AT_ONCE = TaskDef(name="double", retry_count=1, retry_delay_seconds=0)


@worker_task("double", thread_count=4, register_task_def=True, task_def=RETRY_AT_ONCE)
def double(n: int) -> dict:
    context = get_task_context()
    if n < 0:
        raise NonRetryableException("negative")
    if n == 13 and context.get_retry_count() == 0:
        raise RuntimeError("unlucky")
    if n == 99 and context.get_poll_count() == 1:
        return TaskInProgress(callback_after_seconds=1, output={})
    context.add_log(f"doubling {n}")
    return {"n": 2 * n}


@worker_task("halve")
async def halve(n: int) -> dict:
    return {"n": n // 2}


def check_the_worker_runner():
    metadata.register_workflow_def(definition("double", "a"))
    metadata.register_workflow_def(definition("halve", "a"))
    with TaskHandler(configuration=Configuration()) as handler:
        handler.start_processes()
        # Once it has done a task, the worker has registered its definition.
        first = ended(workflows.start_workflow_by_name("double", {"n": 21}))
        numbers = [*range(20), 99, -1]
        ids = {n: workflows.start_workflow_by_name("double", {"n": n}) for n in numbers}
        runs = {n: ended(id) for n, id in ids.items()}
        same(ended(workflows.start_workflow_by_name("halve", {"n": 8})).output, {"n": 4})

    same([entry.log for entry in tasks.get_task_logs(first.tasks[0].task_id)], ["doubling 21"])
    same(metadata.get_task_def("double").retry_count, 1)
    same(history(ids[-1]), [("a", "FAILED_WITH_TERMINAL_ERROR")])
    same(runs.pop(-1).status, "FAILED")
    same({n: run.output for n, run in runs.items()}, {n: {"n": 2 * n} for n in runs})
    same(history(ids[13]), [("a", "FAILED"), ("a", "COMPLETED")])
    same([task.poll_count for task in runs[99].tasks], [2])
