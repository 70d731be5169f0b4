"""The tasks of a team's turn, as a definition would list them."""

from collections.abc import Callable

from tenuto.model.codec import Json, from_python
from tenuto.model.passthrough import WORKER_REF
from tenuto.model.tasks import HTTP, HUMAN, SUB_WORKFLOW
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.plans import brief, cast
from tenuto.rules.agents.strategies import (
    at_random,
    graph,
    handoff,
    manual,
    parallel,
    passthrough,
    plan_execute,
    round_robin,
    router,
    sequential,
    swarm,
)
from tenuto.rules.agents.teams.swarm_config import handoff_check_worker, has_conditions
from tenuto.rules.descriptions import chooser_tasks
from tenuto.rules.descriptions.duty_tasks import SIMPLE, task
from tenuto.rules.descriptions.graph_tasks import graph_tasks


def _member_tasks(agent: Agent, kind: str) -> list[Json]:
    """`describe` adds each child's own definition."""
    return [
        task(f"{agent.config.name}_{kind}_{place}_{name}", SUB_WORKFLOW, name=name)
        for place, name in enumerate(agent.members)
    ]


def _stages(agent: Agent) -> list[Json]:
    """Each turn takes the next of these."""
    tasks = []
    *stages, last = _member_tasks(agent, "step")
    for stage in stages:
        tasks.append(stage)
        if gate := agent.members[stage["name"]].gate:
            ref = gate.task_name or f"{stage['name']}_gate"
            tasks.append(task(ref, SIMPLE if gate.task_name else "NOOP", from_python(gate)))
    return [*tasks, last]


def _fork(agent: Agent) -> list[Json]:
    name, members = agent.config.name, _member_tasks(agent, "parallel")
    return [
        task(f"{name}_fork", "FORK_JOIN") | {"forkTasks": [[member] for member in members]},
        task(f"{name}_join", "JOIN") | {"joinOn": [each["taskReferenceName"] for each in members]},
    ]


def _speaker(agent: Agent) -> list[Json]:
    given = {"strategy": agent.strategy, "allowedTransitions": agent.config.allowed_transitions}
    cases = {each["name"]: [each] for each in _member_tasks(agent, "agent")}
    switch = {"evaluatorType": "value-param", "expression": "speaker", "decisionCases": cases}
    return [task(f"{agent.config.name}_speaker", "SWITCH", given) | switch]


def _picked_speaker(agent: Agent) -> list[Json]:
    pick = task(f"{agent.config.name}_pick_agent", HUMAN, {"agents": list(agent.members)})
    return [pick, *_speaker(agent)]


def _swarm(agent: Agent) -> list[Json]:
    config = agent.config
    check = [task(handoff_check_worker(config), SIMPLE)] if has_conditions(config) else []
    last = {"description": "Only after the last turn"}
    return [*_speaker(agent), *check, *(each | last for each in chooser_tasks.summing_up(agent))]


def _planning(agent: Agent) -> list[Json]:
    config = agent.config
    documents = [
        task(brief.document_ref(agent, place), HTTP, {"uri": entry.url})
        for place, entry in enumerate(config.planner_context)
        if entry.url
    ]
    parts = (
        ("planner", cast.PLANNER, True),
        ("plan_source", cast.STEPS, config.plan_source),
        ("plan_exec", cast.STEPS, True),
        ("fallback", cast.FALLBACK, config.fallback),
    )
    return documents + [
        task(plan_execute.ref_of(agent, part), SUB_WORKFLOW, name=child)
        for part, child, wanted in parts
        if wanted
    ]


# By the name of the strategy's `turn`.
TEAM_TASKS: dict[str, Callable[[Agent], list[Json]]] = {
    at_random.STRATEGY.turn.name: _speaker,
    graph.WALK.name: graph_tasks,
    manual.STRATEGY.turn.name: _picked_speaker,
    handoff.ATTRIBUTION.name: lambda _: [],
    handoff.TRANSFER.name: chooser_tasks.transfers,
    router.CHOOSE.name: lambda agent: chooser_tasks.choice(agent, _member_tasks(agent, "handoff")),
    parallel.FORK.name: _fork,
    passthrough.TURN.name: lambda agent: [task(WORKER_REF, SIMPLE, name=w) for w in agent.workers],
    plan_execute.PLAN.name: _planning,
    round_robin.STRATEGY.turn.name: _speaker,
    sequential.STAGE.name: _stages,
    swarm.TURN.name: _swarm,
}
