"""Plans, and agents that run them."""

from tests.support.teams import child


def planning(*tools, **fields):
    return child("boss", *tools, strategy="plan_execute", planner=child("planner"), **fields)


def op(tool, **args):
    return {"tool": tool, "args": args}


def step(id, *operations, after=(), **fields):
    return {"id": id, "operations": list(operations), "depends_on": list(after), **fields}


def plan(*steps, **fields):
    return {"steps": list(steps), **fields}


def ref(id):
    return {"$ref": id}
