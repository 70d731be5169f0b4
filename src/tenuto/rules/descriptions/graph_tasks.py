"""The tasks of a graph, as a definition would list them."""

from tenuto.model.codec import Json
from tenuto.model.graphs import START, Node
from tenuto.model.tasks import HUMAN, LLM_CHAT_COMPLETE, SUB_WORKFLOW
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.graphs.chart import Chart
from tenuto.rules.agents.strategies.graph import chart_of
from tenuto.rules.descriptions.duty_tasks import SIMPLE, task


def graph_tasks(agent: Agent) -> list[Json]:
    """The fork lists every node. A step has only those that the walk has come to."""
    chart, name = chart_of(agent), agent.config.name
    branches = [_tasks_of(node) + _router_of(chart, node.name) for node in chart.nodes.values()]
    edges = {source: chart.targets_of(source) for source in (START, *chart.nodes)}
    fork = task(f"{name}_step", "FORK_JOIN", {"edges": edges}) | {"forkTasks": branches}
    return [*_router_of(chart, START), fork, task(f"{name}_merge", "JOIN")]


def _tasks_of(node: Node) -> list[Json]:
    if node.human_node:
        return [task(f"{node.name}_human", HUMAN, name=node.name)]
    tasks = [task(worker, SIMPLE) for worker in node.workers]
    if node.llm_node or node.subgraph_node:
        kind = LLM_CHAT_COMPLETE if node.llm_node else SUB_WORKFLOW
        tasks.insert(1, task(f"{node.name}_call", kind, name=node.name))
    return tasks


def _router_of(chart: Chart, source: str) -> list[Json]:
    return [task(chart.routers[source].worker, SIMPLE)] if source in chart.routers else []
