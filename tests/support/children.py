"""Short ways to write workflows that start others."""

from tests.support.api import task


def sub(ref, *tasks, inputs=None, definition=None, **fields):
    """A SUB_WORKFLOW task whose child is written out."""
    child = {"name": ref, "tasks": list(tasks), **(definition or {})}
    param = {"name": ref, "workflowDefinition": child}
    return task(ref, "SUB_WORKFLOW", inputs, subWorkflowParam=param, **fields)


def named(ref, name, inputs=None, **param):
    return task(ref, "SUB_WORKFLOW", inputs, subWorkflowParam={"name": name, **param})


def once(ref):
    """A worker's task that is not retried."""
    return task(ref, retryCount=0)


async def register(server, name, *tasks, **fields):
    await server.call("PUT", "/metadata/workflow", [{"name": name, "tasks": tasks, **fields}])


async def child_of(server, id, ref):
    return (await server.task(id, ref, lambda task: "subWorkflowId" in task))["subWorkflowId"]
