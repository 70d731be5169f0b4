"""What programs with different roles do, on a server that needs keys."""

from conductor.client.automator.task_handler import TaskHandler
from conductor.client.configuration.configuration import Configuration
from conductor.client.worker.worker_task import worker_task

from .common import ended, refused, registered, workflows


def start():
    name = registered("a")
    return {"name": name, "id": workflows.start_workflow_by_name(name, {"n": 21})}


def work(name, id):
    @worker_task(name, register_task_def=True)
    def double(n: int) -> dict:
        return {"n": 2 * n}

    with refused(403):
        workflows.terminate_workflow(id)
    with TaskHandler(configuration=Configuration()) as handler:
        handler.start_processes()
        ended(id)


def read(name, id):
    with refused(403):
        workflows.start_workflow_by_name(name, {})
    return workflows.get_workflow(id).output
