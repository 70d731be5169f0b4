"""The tasks of a strategy's turn, as a definition would list them."""

from collections.abc import Callable

from tenuto.model.codec import Json, from_python
from tenuto.model.graphs import START, GraphNode
from tenuto.model.passthrough import WORKER_REF
from tenuto.model.tasks import HTTP, HUMAN, LLM_CHAT_COMPLETE, SUB_WORKFLOW
from tenuto.rules.agents.config import teams
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.graph import GraphIndex
from tenuto.rules.agents.descriptions.step_tasks import SIMPLE, task
from tenuto.rules.agents.strategies.graph import BEGIN_GRAPH, graph_of
from tenuto.rules.agents.strategies.group_chat import PICK_SPEAKER
from tenuto.rules.agents.strategies.handoff_team import TRANSFER
from tenuto.rules.agents.strategies.parallel import FORK
from tenuto.rules.agents.strategies.passthrough import WORKER_RUN
from tenuto.rules.agents.strategies.plans.planner_prompt import document_ref
from tenuto.rules.agents.strategies.plans.planning import PLAN, ref_of
from tenuto.rules.agents.strategies.router import ROUTE
from tenuto.rules.agents.strategies.sequential import STAGE
from tenuto.rules.agents.strategies.swarm import SWARM_TURN


def _member_tasks(agent: Agent, kind: str) -> list[Json]:
    """`describe` adds each child's own definition."""
    return [
        task(f"{agent.config.name}_{kind}_{index}_{name}", SUB_WORKFLOW, name=name)
        for index, name in enumerate(agent.members)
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


def _swarm(agent: Agent) -> list[Json]:
    config = agent.config
    check = (
        [task(teams.handoff_check_worker(config), SIMPLE)] if teams.has_conditions(config) else []
    )
    last = {"description": "Only after the last turn"}
    return [*_speaker(agent), *check, *(each | last for each in _synthesis(agent))]


def _planning(agent: Agent) -> list[Json]:
    config = agent.config
    documents = [
        task(document_ref(agent, index), HTTP, {"uri": entry.url})
        for index, entry in enumerate(config.planner_context)
        if entry.url
    ]
    parts = (
        ("planner", teams.PLANNER_CHILD, True),
        ("plan_source", teams.STEPS_CHILD, config.plan_source),
        ("plan_exec", teams.STEPS_CHILD, True),
        ("fallback", teams.FALLBACK_CHILD, config.fallback),
    )
    return documents + [
        task(ref_of(agent, part), SUB_WORKFLOW, name=child)
        for part, child, wanted in parts
        if wanted
    ]


def _routing(agent: Agent) -> list[Json]:
    members = _member_tasks(agent, "handoff")
    worker = teams.router_worker(agent.config)
    ref = worker or teams.router_name(agent.config)
    chosen = f"${{{ref}.output.{'selected_agent' if worker else 'result'}}}"
    switch = _switch(f"{agent.config.name}_switch", chosen, {m["name"]: [m] for m in members})
    router = task(ref, SIMPLE if worker else SUB_WORKFLOW)
    return [router, switch | {"defaultCase": _synthesis(agent)}]


def _synthesis(agent: Agent) -> list[Json]:
    final = task(f"{agent.config.name}_final", LLM_CHAT_COMPLETE, name=LLM_CHAT_COMPLETE)
    return [final] if agent.config.synthesize else []


def _transfers(agent: Agent) -> list[Json]:
    name = agent.config.name
    cases = {
        tool: [task(f"{name}_transfer_{member}", SUB_WORKFLOW, name=member)]
        for tool, member in agent.transfers.items()
    }
    switch = _switch(f"{name}_transfer", f"${{{name}_llm.output.toolCalls[0].name}}", cases)
    return [switch | {"description": "The first transfer among the calls ends the loop"}]


def _switch(ref: str, chosen: str, cases: dict[str, list[Json]]) -> Json:
    branches = {"evaluatorType": "value-param", "expression": "chosen", "decisionCases": cases}
    return task(ref, "SWITCH", {"chosen": chosen}) | branches


def _graph(agent: Agent) -> list[Json]:
    """The fork lists every node. A superstep has only those that are due."""
    graph, name = graph_of(agent), agent.config.name
    branches = [_tasks_of(node) + _router_of(graph, node.name) for node in graph.nodes.values()]
    edges = {source: graph.targets_of(source) for source in (START, *graph.nodes)}
    fork = task(f"{name}_step", "FORK_JOIN", {"edges": edges}) | {"forkTasks": branches}
    return [*_router_of(graph, START), fork, task(f"{name}_merge", "JOIN")]


def _tasks_of(node: GraphNode) -> list[Json]:
    if node.human_node:
        return [task(f"{node.name}_human", HUMAN, name=node.name)]
    tasks = [task(worker, SIMPLE) for worker in node.workers]
    if node.llm_node or node.subgraph_node:
        kind = LLM_CHAT_COMPLETE if node.llm_node else SUB_WORKFLOW
        tasks.insert(1, task(f"{node.name}_call", kind, name=node.name))
    return tasks


def _router_of(graph: GraphIndex, source: str) -> list[Json]:
    return [task(graph.routers[source].worker, SIMPLE)] if source in graph.routers else []


def _group_chat(agent: Agent) -> list[Json]:
    pick = task(f"{agent.config.name}_pick_agent", HUMAN, {"agents": list(agent.members)})
    return [pick, *_speaker(agent)] if agent.strategy == "manual" else _speaker(agent)


TEAM_TASKS: dict[str, Callable[[Agent], list[Json]]] = {
    PICK_SPEAKER.name: _group_chat,
    BEGIN_GRAPH.name: _graph,
    TRANSFER.name: _transfers,
    ROUTE.name: _routing,
    FORK.name: _fork,
    WORKER_RUN.name: lambda agent: [task(WORKER_REF, SIMPLE, name=w) for w in agent.workers],
    PLAN.name: _planning,
    STAGE.name: _stages,
    SWARM_TURN.name: _swarm,
}
