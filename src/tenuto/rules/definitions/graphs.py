"""Checks on a graph."""

from collections import Counter

from tenuto.model.errors import InvalidError
from tenuto.model.graphs import END, GRAPH, START
from tenuto.rules.agents import ADDING, REDUCERS, Agent, GraphIndex

_UNSENT_NODES = "The SDK leaves out lambdas, runnables and functions of several arguments."
_UNSENT_EDGES = (
    "The SDK leaves out an edge from a list of nodes, a router without a path map, and `Command`."
)
_WAY_ROUND = "A graph that is compiled with a checkpointer runs whole in its worker."


def check_graph(agent: Agent) -> list[str]:
    """Warnings. A graph that arrives with parts missing is refused."""
    index = agent.graph
    if (agent.config.strategy == GRAPH) != (index is not None):
        raise InvalidError(f"`graph` and the `strategy` '{GRAPH}' need each other")
    if index is None:
        return []
    if agent.members:
        raise InvalidError("A `graph` cannot have `agents`")
    _check_nodes(index)
    _check_edges(index)
    for key, reducer in index.definition.reducers.items():
        if reducer not in REDUCERS:
            raise InvalidError(
                f"The reducer '{reducer}' of '{key}' cannot be run on the server: "
                f"use operator.add, operator.or_ or add_messages. {_WAY_ROUND}"
            )
    return _warnings(index)


def _check_nodes(index: GraphIndex) -> None:
    graph = index.definition
    for name, count in Counter([START, END, *(node.name for node in graph.nodes)]).items():
        if count > 1:
            raise InvalidError(f"The node name '{name}' is taken")
    for node in graph.nodes:
        if not all(node.workers):
            raise InvalidError(f"The node '{node.name}' lacks the name of a worker")
    for source, count in Counter(router.source for router in graph.conditional_edges).items():
        if count > 1:
            raise InvalidError(f"The node '{source}' has more than one router. {_WAY_ROUND}")


def _check_edges(index: GraphIndex) -> None:
    sources = {*index.edges, *index.routers}
    targets = {target for source in sources for target in index.targets_of(source)}
    if unknown := ((sources - {START}) | (targets - {END})) - index.nodes.keys():
        raise InvalidError(
            f"The graph's edges name nodes that it lacks: {', '.join(sorted(unknown))}. "
            f"{_UNSENT_NODES} {_WAY_ROUND}"
        )
    reached, frontier = {START}, {START}
    while frontier:
        frontier = {target for each in frontier for target in index.targets_of(each)} - reached
        reached |= frontier
    if unreached := [name for name in index.nodes if name not in reached]:
        raise InvalidError(
            f"No path leads to these nodes: {', '.join(unreached)}. {_UNSENT_EDGES} {_WAY_ROUND}"
        )


def _warnings(index: GraphIndex) -> list[str]:
    graph = index.definition
    warnings = [
        f"The graph ends at '{name}', which has no edge out. {_UNSENT_EDGES}"
        for name in index.nodes
        if not index.targets_of(name)
    ]
    for key, reducer in graph.reducers.items():
        if reducer in ADDING:
            warnings.append(f"A write to '{key}' that equals its whole value is not added to it")
    for name, retry in graph.retry_policies.items():
        if name not in index.nodes:
            warnings.append(f"The retry policy for '{name}' has no node")
        elif retry.backoff_factor not in (1, 2):
            warnings.append(f"The `backoff_factor` of '{name}' is taken as 2, or if below 1 as 1")
    return warnings
