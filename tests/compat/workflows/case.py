"""A workflow, what is done to it, and how it must end; and short ways to write its tasks."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support.api import task


@dataclass(frozen=True)
class Case:
    name: str
    tasks: list
    output: dict  # on Tenuto. Each generated id reads "<id>"
    status: str = "COMPLETED"
    input: dict = field(default_factory=dict)
    returns: dict | None = None  # the workflow's outputParameters
    definition: dict = field(default_factory=dict)  # its other fields
    request: dict = field(default_factory=dict)  # other fields of the start request
    needs: tuple = ()  # workflows to register first
    steps: Callable | None = None  # async, given the Run once it has started
    differs: dict = field(default_factory=dict)  # a row of the docs: globs of what it explains


def workflow(name, *tasks, **fields):
    return {"name": name, "version": 1, "tasks": list(tasks), **fields}


def echo(ref, **inputs):
    """A worker's task whose output is its input."""
    return task(ref, inputs=inputs, name="echo")


def scripted(ref, *results, policy=None, **fields):
    """A worker's task that reports the next of `results` at each retry or callback.

    A result is a status, the fields of a TaskResult, or None for a worker that goes silent.
    """
    results = [{"status": result} if isinstance(result, str) else result for result in results]
    spec = task(ref, inputs={"results": results}, name="scripted", **fields)
    return spec | {"taskDefinition": limits("scripted", **policy or {})}


def limits(name, **fields):
    return {"name": name, "retryCount": 0, "retryDelaySeconds": 0, **fields}


def done(**output):
    return {"status": "COMPLETED", "outputData": output}


def inline(ref, expression, **inputs):
    return task(ref, "INLINE", {"evaluatorType": "javascript", "expression": expression, **inputs})


def switch(ref, value, default=(), **cases):
    rule = {"evaluatorType": "value-param", "expression": "on"}
    return task(ref, "SWITCH", {"on": value}, decisionCases=cases, defaultCase=[*default], **rule)


def fork(*branches, ref="fork", join="join"):
    last = [branch[-1]["taskReferenceName"] for branch in branches]
    return [task(ref, "FORK_JOIN", forkTasks=branches), task(join, "JOIN", joinOn=last)]


def loop(condition, *body, inputs=None, **fields):
    return task("loop", "DO_WHILE", inputs, loopCondition=condition, loopOver=body, **fields)


def child(ref, name, inputs, **fields):
    return task(ref, "SUB_WORKFLOW", inputs, subWorkflowParam={"name": name, "version": 1}) | fields


def terminate(status, **inputs):
    return task("end", "TERMINATE", {"terminationStatus": status, **inputs})


def greeter(name):
    return workflow(name, echo("greet", text="Hello ${workflow.input.who}"))


A, B, C = echo("a", v=1), echo("b", v=2), echo("c", v=3)
FAILS = scripted("bad", "FAILED")
