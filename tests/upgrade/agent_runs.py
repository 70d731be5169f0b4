"""Agent runs at every point where one can be stored, and how each is brought there."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support.agents import config, human, worker
from tests.support.graphs import graph, human_node, llm_node, router, subgraph_node
from tests.support.pauses import answer
from tests.support.teams import as_tool, child
from tests.upgrade.agent_world import serve
from tests.upgrade.waits import YES

SLOW, END = "slow", "end"


class Case(NamedTuple):
    agent: dict
    at: str  # a worker, a kind of pause, a SLOW call or the END. All before it is served
    then: Callable | None = None  # async (server, id, at, wait)
    kept_as: str = "RUNNING"
    ends_as: str = "COMPLETED"
    next_at: str = ""  # where it goes on to after `then`


def stop(server, id, *_):
    return server.post(f"/agent/{id}/stop")


def signal(server, id, *_):
    return server.post(f"/agent/{id}/signal", {"message": "Hurry"})


def cancel(server, id, *_):
    return server.call("DELETE", f"/workflow/{id}")


async def take_and_stop(server, id, at, _task):
    await server.poll(at)
    await stop(server, id)


async def pause_and_serve(server, id, at, wait):
    await server.call("PUT", f"/workflow/{id}/pause")
    if at == SLOW:
        wait.set()
    else:
        await serve(server, at, wait)


def reports(output=None, status="COMPLETED"):
    return lambda server, _id, _at, task: server.report(task, status, output)


def says(**body):
    async def then(server, _id, _at, pause):
        answered = await answer(server, pause, **body)
        assert answered.status == 200, answered

    return then


async def fail_the_pause(server, id, *_):
    task = (await server.get(f"/workflow/{id}"))["tasks"][-1]
    await server.report(task, "FAILED")


def failed(agent, at, then=None, ends_as="COMPLETED"):
    return Case(agent, at, then, "FAILED", ends_as)


def paused(agent, at):
    return Case(agent, at, pause_and_serve, "PAUSED")


def ended(agent, at=END, then=None):
    return Case(agent, at, then, "COMPLETED")


def http(name, **fields):
    settings = {"url": f"<mock>/tool/{name}", "method": "POST"}
    return {"name": name, "toolType": "http", "config": settings, **fields}


def mcp(at, **settings):
    settings = {"server_url": f"<mock>/tool/{at}", **settings}
    return {"name": "found", "toolType": "mcp", "config": settings}


def guard(name, position, on_fail="raise"):
    return {"name": name, "position": position, "onFail": on_fail}


def guarded(on_fail="raise", *tools, **fields):
    checks = [guard("on_arguments", "input"), guard("on_result", "output", on_fail)]
    own = [guard("on_prompt", "input"), guard("on_answer", "output", on_fail)]
    return config(worker("work", guardrails=checks, **fields), *tools, guardrails=own)


def team(strategy, *tools, **fields):
    members = [child("ann", worker("first")), child("bob", WORK)]
    return config(*tools, **{"agents": members, "strategy": strategy} | fields)


def planned(planner="planner", work=None, **fields):
    tools = worker("first"), work or WORK, worker("source")
    return config(*tools, strategy="plan_execute", planner=child(planner), **fields)


def hooks(*positions):
    return [{"position": position, "taskName": position} for position in positions]


BREAKS, OBJECTS = reports(status="FAILED_WITH_TERMINAL_ERROR"), reports({"passed": False})
CALLBACKS = [
    f"{when}_{what}" for when in ("before", "after") for what in ("agent", "model", "tool")
]
GUARDS = ["on_prompt", "on_arguments", "on_result", "on_answer"]
WORK, GATED = worker("work"), worker("work", approvalRequired=True)
PLAIN, THINKING = config(WORK), config(WORK, model="openai/slow-test")
WATCHED = config(WORK, callbacks=hooks(*CALLBACKS))
PREPARED = config(instructions={"_worker_ref": "instruct"}, prefillTools=[{"toolName": "prefill"}])
LIMITED = config(WORK, stopWhen={"taskName": "stop_when"}, termination={"type": "unknown"})
JUDGE = {"name": "fair", "guardrailType": "llm", "model": "openai/slow-judge", "policy": "Be fair"}
TYPED = {"schema": {"type": "object"}}
BUDGETED = config(WORK, budget={"maxModelCalls": 1, "onLimit": "ask"})
DOUBTFUL = config(http("charge", onUnknownOutcome="ask"), WORK)
REVIEWED = guarded("raise", http("pay", approvalRequired=True), approvalRequired=True)
EDIT = {"call_1_0": YES | {"args": {"n": 2}, "reason": "Less"}, "call_1_1": {"approved": False}}
EDITS = says(verdicts=EDIT)
PIPELINE, PARALLEL = team("sequential"), team("parallel")
GATE = team("sequential", agents=[child("ann", gate={"taskName": "gate"}), child("bob")])
ROUTED, MANUAL = team("router", router={"taskName": "route"}), team("manual", maxTurns=2)
HANDOFF = team("handoff", worker("first"), agents=[child("bob", WORK)])
SWARM = team("swarm", agents=[child("bob", WORK)], maxTurns=2)
CONDITION = {"type": "on_condition", "target": "bob", "taskName": "condition"}
WHOLE = config(worker("whole"), metadata={"_framework_passthrough": True})
FORKED = graph(["left", "right"], "__start__ left __end__", "__start__ right __end__")
BRANCHED = graph(
    ["left", "right"], "__start__ left", "right __end__", routers=[router("left", "right")]
)
THOUGHT = graph([llm_node("think")], "__start__ think __end__")
NESTED = graph([subgraph_node("inner", FORKED)], "__start__ inner __end__")
ASKING = graph(["left", human_node("ask", "Well?")], "__start__ left ask __end__")
ENDLESS = graph(["left"], "__start__ left left", _recursion_limit=2)
FALLBACK = child("spare", worker("gate"))

CASES = {
    **{name: Case(WATCHED, name) for name in CALLBACKS},
    **{name: Case(guarded(), name) for name in GUARDS},
    **{f"review {at}": Case(guarded("human"), at, OBJECTS, next_at="review") for at in GUARDS[2:]},
    "after_model at the answer": Case(config(callbacks=hooks("after_model")), "after_model"),
    "guardrail retry": Case(guarded("retry"), "on_answer", OBJECTS, next_at="on_answer"),
    "judge": Case(config(guardrails=[JUDGE]), SLOW),
    "listing tools": Case(config(mcp("slow_mcp")), SLOW),
    "picking tools": Case(config(mcp("mcp", max_tools=1), model="openai/slow-picker"), SLOW),
    "found tool": Case(config(mcp("mcp") | {"approvalRequired": True}), "approval"),
    "instructions": Case(PREPARED, "instruct"),
    "prefill": Case(PREPARED, "prefill"),
    "cut off": Case(config(model="openai/wordy", callbacks=hooks("after_model")), "after_model"),
    "half a round": Case(config(worker("first"), WORK), "work"),
    "approval in a round": Case(config(worker("first"), GATED, human()), "approval"),
    "approved": Case(config(GATED), "work"),
    "edited": Case(REVIEWED, "approval", EDITS, next_at="on_arguments"),
    "edited and checked": Case(REVIEWED, "approval", EDITS, next_at="work"),
    "unknown outcome": Case(DOUBTFUL, "unknown_outcome"),
    "budget of a child": Case(team("sequential", budget=BUDGETED["budget"]), "budget"),
    "signalled": Case(PLAIN, "work", signal),
    "stop when": Case(LIMITED, "stop_when"),
    "termination": Case(LIMITED, "helper_termination"),
    "sequential": Case(PIPELINE, "work"),
    "gate": Case(GATE, "gate"),
    "parallel": Case(PARALLEL, "work"),
    "round robin": Case(team("round_robin", maxTurns=2), "work"),
    "random": Case(team("random", agents=[child("bob", WORK)], maxTurns=2), "work"),
    "manual choice": Case(MANUAL, "work", reports(), next_at="choice"),
    "manual speech": Case(MANUAL, "work"),
    "chooser": Case(team("router", router=child("slow-chooser")), SLOW),
    "router function": Case(ROUTED, "route"),
    "chosen": Case(team("handoff", model="openai/chooser"), "work"),
    "summing up": Case(ROUTED | {"model": "openai/slow-test"}, SLOW),
    "handoff": Case(HANDOFF, "work"),
    "handoff closing": Case(HANDOFF | {"callbacks": hooks("after_agent")}, "after_agent"),
    "swarm": Case(SWARM, "work"),
    "swarm check": Case(
        SWARM | {"handoffs": [CONDITION], "model": "openai/idle"}, "helper_handoff_check"
    ),
    "swarm transfer": Case(
        SWARM | {"agents": [child("bob", guardrails=[guard("on_answer", "output")])]}, "on_answer"
    ),
    "passthrough": Case(WHOLE, "whole"),
    "planner context": Case(planned(plannerContext=[{"url": "<mock>/tool/slow"}]), SLOW),
    "planner": Case(planned("slow-planner"), SLOW),
    "plan source": Case(planned("test", planSource={"tool": "source"}), "source"),
    "plan step": Case(planned(), "work"),
    "plan approval": Case(planned(work=GATED), "approval"),
    "plan arguments": Case(planned("generator"), SLOW),
    "plan fallback": Case(planned(fallback=FALLBACK), "work", BREAKS, next_at="gate"),
    "graph node": Case(FORKED, "right"),
    "graph router": Case(BRANCHED, "left_router"),
    "graph prep": Case(THOUGHT, "think_prep"),
    "graph model": Case(THOUGHT | {"model": "openai/slow-test"}, SLOW),
    "graph finish": Case(THOUGHT, "think_finish"),
    "subgraph": Case(NESTED, "right"),
    "graph input": Case(ASKING, "question"),
    "stopping model": Case(THINKING, SLOW, stop),
    "stopping tool": Case(config(http("slow")), SLOW, stop),
    "stopping worker": Case(config(worker("taken")), "taken", take_and_stop),
    "stopping judge": Case(config(guardrails=[JUDGE]), SLOW, stop),
    "stopping team": Case(team("parallel", agents=[child("slow-ann")]), SLOW, stop),
    "stopping graph": Case(THOUGHT | {"model": "openai/slow-test"}, SLOW, stop),
    "paused model": paused(THINKING, SLOW),
    "paused tool": paused(PLAIN, "work"),
    "paused approval": paused(config(GATED), "approval"),
    "paused question": paused(config(human()), "question"),
    "paused guardrail": paused(guarded(), "on_result"),
    "paused callback": paused(WATCHED, "after_model"),
    "paused budget": paused(BUDGETED, "budget"),
    "paused choice": paused(MANUAL, "choice"),
    "paused member": paused(PIPELINE, "first"),
    "paused graph": paused(FORKED, "right"),
    **{f"failed {at}": failed(guarded(), at, OBJECTS) for at in GUARDS},
    "failed callback": failed(WATCHED, "before_tool", BREAKS),
    "failed outputType": failed(config(model="openai/stubborn", outputType=TYPED), END),
    "failed requiredTools": failed(
        config(WORK, model="openai/idle", requiredTools=["work"]), END, ends_as="FAILED"
    ),
    "failed unknown outcome": failed(config(http("charge", onUnknownOutcome="fail")), END),
    "failed member": failed(
        team("sequential", agents=[WATCHED | {"name": "ann"}]), "after_tool", BREAKS
    ),
    "failed choice": failed(MANUAL, "choice", fail_the_pause),
    "failed graph node": failed(FORKED, "right", BREAKS),
    "failed graph answer": failed(BRANCHED, "left_router", reports({"decision": "nowhere"})),
    "failed graph input": failed(ASKING, "question", fail_the_pause),
    "failed graph limit": failed(ENDLESS, END, ends_as="FAILED"),
    "failed plan step": failed(planned(), "work", BREAKS),
    "failed without a plan": failed(planned("test"), END, ends_as="FAILED"),
    "cancelled approval": Case(config(GATED), "approval", cancel, "TERMINATED"),
    "cancelled team": Case(PARALLEL, "work", cancel, "TERMINATED"),
    "ended tools": ended(config(GATED, human(), as_tool(child("ann")))),
    "ended guardrails": ended(guarded("retry"), "on_answer", OBJECTS),
    "ended edit": ended(config(GATED, worker("first", approvalRequired=True)), "approval", EDITS),
    "ended rejection": ended(config(GATED), "approval", says(response={"approved": False})),
    "ended stop": ended(PLAIN, "work", stop),
    "ended signal": ended(PLAIN, "work", signal),
    "ended handoff": ended(HANDOFF),
    "ended plan": ended(planned()),
    "ended judge": ended(config(WORK, guardrails=[JUDGE | {"model": "openai/judge"}])),
    "ended generation": ended(planned("brisk-generator")),
    "ended synthesis": ended(SWARM),
    "ended graph": ended(NESTED),
}
