"""The model, workers and people of the kept agent runs. They use only the REST API."""

import json
from collections import Counter

from tests.support.agents import results
from tests.support.api import eventually
from tests.support.mcp_tools import mcp
from tests.support.mock import calls, offered, reply
from tests.support.pauses import answer, pauses_of
from tests.support.plans import op, plan, step
from tests.upgrade.waits import YES


def generated(instructions="Write", model="openai/json", **fields):
    return {"tool": "work", "generate": {"instructions": instructions, "model": model, **fields}}


PLAN = plan(step("one", op("first")), step("two", op("work"), after=["one"]))
# By the model's name. One that is called `slow-...` is in flight when the database is kept.
SAYS = {
    "judge": '{"passed": true}',
    "json": '{"n": 1}',
    "picker": '["a"]',
    "planner": json.dumps(PLAN),
    "generator": json.dumps(plan(step("one", generated(model="openai/slow-json")))),
    "brisk-generator": json.dumps(plan(step("one", generated(), generated("Fix", temperature=0)))),
}
WORKERS = {
    **{
        name: {"result": "Worked"}
        for name in ("first", "work", "taken", "whole", "prefill", "gate")
    },
    **{name: {"passed": True} for name in ("on_prompt", "on_arguments", "on_result", "on_answer")},
    **{f"{when}_{what}": {} for when in ("before", "after") for what in ("agent", "model", "tool")},
    **{name: {"should_continue": True} for name in ("stop_when", "helper_termination")},
    **{name: {"state": {name: 1}} for name in ("left", "right", "think_finish", "inner_finish")},
    "instruct": {"result": "Be brief"},
    "source": {"result": PLAN},
    "route": {"selected_agent": "bob"},
    "helper_handoff_check": {"handoff": False},
    "think_prep": {"messages": [{"role": "user", "message": "Think"}]},
    "inner_prep": {"subgraph_input": {"n": 1}},
    "left_router": {"decision": "right"},
}
ANSWERS = {"question": "This", "choice": {"selected": "bob"}, "unknown_outcome": {"happened": True}}


def brain(request):
    model, said = request["model"].removeprefix("slow-"), json.dumps(request["messages"])
    if model == "chooser" and "Which agent" in said:
        return "DONE" if "[bob]" in said else "bob"
    if model == "stubborn":
        return "{}" if said.count("not accepted") > 2 else "No"
    if model == "wordy":
        return "the rest" if "A start" in said else reply({"content": "A start, "}, "length")
    if request.get("tools") and not results(request) and model != "idle":
        arguments = {"question": "Which?", "request": "Go", "message": "Yours"}
        return calls(*[(name, arguments) for name in offered(request)])
    return SAYS.get(model, f"{model} is done")


def furnish(mock):
    mock.brain = brain
    mock.tools = dict.fromkeys(["pay", "slow", "charge"], lambda _: {"result": "Served"})
    mcp(mock, "a", "b")
    mock.tools["slow_mcp"] = mock.tools["mcp"]


async def tasks_under(server, id):
    tasks = []
    for task in (await server.get(f"/workflow/{id}"))["tasks"]:
        tasks.append(task)
        child = task.get("subWorkflowId")
        if child and (await server.send("GET", f"/workflow/{child}")).status == 200:
            tasks += await tasks_under(server, child)
    return tasks


async def waits_of(server, id):
    """Each task for a worker under its name, and each pause under its kind."""
    tasks = await tasks_under(server, id)
    due = [task for task in tasks if task["status"] in ("SCHEDULED", "IN_PROGRESS")]
    pauses = await pauses_of(server, id)
    return [(task["taskType"], task) for task in due if task["taskType"] in WORKERS] + [
        (pause["kind"], pause) for pause in pauses
    ]


async def serve(server, name, wait):
    if name in WORKERS:
        await server.report(wait, output=WORKERS[name])
    else:
        answered = await answer(server, wait, response=ANSWERS.get(name, YES))
        assert answered.status == 200, answered


async def finish(server, id):
    async def has_ended():
        for name, wait in await waits_of(server, id):
            await serve(server, name, wait)
        return (await server.get(f"/agent/{id}/status"))["isComplete"]

    await eventually(has_ended)


async def outcome(server, id):
    """What comes of a kept run, once an operator has resumed or retried it."""
    status = (await server.get(f"/workflow/{id}"))["status"]
    if status == "PAUSED":
        await server.call("PUT", f"/workflow/{id}/resume")
    elif status in ("FAILED", "TERMINATED"):
        await server.post(f"/workflow/{id}/retry")
    await finish(server, id)
    run, tasks = await server.get(f"/workflow/{id}"), await tasks_under(server, id)
    return {
        "status": run["status"],
        "reason": run.get("reasonForIncompletion"),
        "output": run["output"],
        "tasks": sorted(f"{task['referenceTaskName']} {task['status']}" for task in tasks),
    }


async def views(server, id):
    return {
        "workflow": await server.get(f"/workflow/{id}"),
        "status": await server.get(f"/agent/{id}/status"),
        "events": [event async for event in server.events(id)],
    }


def calls_made(mock):
    """How often each tool was called, and each model with each conversation."""
    asked = [
        " | ".join([each["model"], *(str(m.get("content"))[-60:] for m in each["messages"])])
        for each in mock.requests
    ]
    return dict(sorted(Counter(asked + [call["name"] for call in mock.tool_calls]).items()))
