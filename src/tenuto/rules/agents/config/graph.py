"""A graph, indexed once for all its runs."""

from collections import defaultdict
from math import ceil

from msgspec.structs import replace

from tenuto.model.codec import Json, without_nulls
from tenuto.model.definitions import TaskDef
from tenuto.model.graphs import GRAPH, Graph
from tenuto.model.teams import Child, child_from


def graph_config(raw: Json) -> Json:
    """The agent that runs a `rawConfig` with a `_graph`."""
    rest = {key: value for key, value in raw.items() if key != "_graph"}
    return without_nulls(rest | {"strategy": GRAPH, "graph": raw.get("_graph")})


class GraphIndex:
    def __init__(self, graph: Graph) -> None:
        self.definition = graph
        self.nodes = {node.name: node for node in graph.nodes}
        self.routers = {router.source: router for router in graph.conditional_edges}
        self.edges: dict[str, list[str]] = defaultdict(list)
        for edge in graph.edges:
            self.edges[edge.source].append(edge.target)
        self.workers = [worker for node in graph.nodes for worker in node.workers]
        self.workers += [router.worker for router in graph.conditional_edges]
        self._retries = {
            worker: graph.retry_policies[node.name]
            for node in graph.nodes
            if node.name in graph.retry_policies
            for worker in node.workers
        }

    def subgraphs(self) -> dict[str, Child]:
        nodes = (node for node in self.definition.nodes if node.subgraph_node)
        return {node.name: child_from(graph_config(node.subgraph_config)) for node in nodes}

    def targets_of(self, source: str) -> list[str]:
        """Every node that may follow this one."""
        routed = self.routers[source].targets.values() if source in self.routers else ()
        return [*self.edges.get(source, ()), *routed]

    def policy_for(self, worker: str, usual: TaskDef) -> TaskDef:
        retry = self._retries.get(worker)
        if retry is None:
            return usual
        return replace(
            usual,
            retry_count=retry.max_attempts - 1,
            retry_logic="EXPONENTIAL_BACKOFF" if retry.backoff_factor > 1 else "FIXED",
            retry_delay_seconds=ceil(retry.initial_interval),
            max_retry_delay_seconds=ceil(retry.max_interval),
        )
