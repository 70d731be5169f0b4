"""The SDK's clients, and what the checks share. Pytest does not explain an `assert` here."""

import time
from contextlib import contextmanager
from uuid import uuid4

from conductor.client.configuration.configuration import Configuration
from conductor.client.http.models import TaskDef, WorkflowDef, WorkflowTask
from conductor.client.http.rest import ApiException
from conductor.client.orkes_clients import OrkesClients

clients = OrkesClients(Configuration())
metadata = clients.get_metadata_client()
workflows = clients.get_workflow_client()
tasks = clients.get_task_client()
scheduler = clients.get_scheduler_client()


def same(actual, expected):
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


@contextmanager
def refused(status):
    try:
        yield
    except ApiException as error:
        same(error.status, status)
    else:
        raise AssertionError(f"expected a refusal with {status}")


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def fresh_name():
    return f"sdk_{uuid4().hex[:12]}"


def definition(name, *refs, version=1, type="SIMPLE"):
    """A task for each reference, all on the queue `name`. Its output is the last one's."""
    inputs = {"n": "${workflow.input.n}"}
    steps = [
        WorkflowTask(name=name, task_reference_name=ref, type=type, input_parameters=inputs)
        for ref in refs
    ]
    return WorkflowDef(name=name, version=version, tasks=steps)


def registered(*refs, type="SIMPLE"):
    """The name of a new workflow, and of its tasks, which are not retried."""
    name = fresh_name()
    metadata.register_task_def(TaskDef(name=name, retry_count=0))
    metadata.register_workflow_def(definition(name, *refs, type=type))
    return name


def ended(id):
    eventually(lambda: workflows.get_workflow_status(id).status != "RUNNING")
    return workflows.get_workflow(id)


def history(id):
    return [(task.reference_task_name, task.status) for task in workflows.get_workflow(id).tasks]
