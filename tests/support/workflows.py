"""Short ways to write a workflow's operators."""

from tests.support.api import task


def switch(ref, on, default=(), **cases):
    fields = {"evaluatorType": "value-param", "expression": "on", "defaultCase": list(default)}
    return task(ref, "SWITCH", {"on": on}, decisionCases=cases, **fields)


def fork(ref, *branches):
    """A FORK_JOIN, and the JOIN `<ref>_join` on the last task of each branch."""
    last = [branch[-1]["taskReferenceName"] for branch in branches]
    join = task(f"{ref}_join", "JOIN", joinOn=last)
    return [task(ref, "FORK_JOIN", forkTasks=list(branches)), join]


def terminate(ref, status, **inputs):
    return task(ref, "TERMINATE", {"terminationStatus": status, **inputs})


def governed(ref, **policy):
    """A worker's task with its own task definition."""
    return task(ref, taskDefinition=policy)


def nested(depth, value=1):
    for _ in range(depth):
        value = [value]
    return value


def loop(ref, condition, *body, **fields):
    return task(ref, "DO_WHILE", loopCondition=condition, loopOver=list(body), **fields)


def dynamic_fork(ref, **inputs):
    """Of `forkTaskInputs`, or of `tasks` and `inputs`. Its JOIN is `<ref>_join`."""
    keys = {"dynamicForkTasksParam": "tasks", "dynamicForkTasksInputParamName": "inputs"}
    return [task(ref, "FORK_JOIN_DYNAMIC", inputs, **keys), task(f"{ref}_join", "JOIN")]
