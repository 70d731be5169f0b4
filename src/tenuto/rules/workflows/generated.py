"""Nodes for the tasks of a dynamic fork. They are data, so nothing in them is evaluated."""

from typing import Any

from tenuto.model.definitions import WorkflowTask
from tenuto.model.errors import located
from tenuto.model.records import SecretSlot, TaskRecord
from tenuto.model.wire import convert
from tenuto.rules.workflows.plan import Graph, Node

_TEMPLATES = ("inputParameters", "inputTemplate", "subWorkflowParam", "items")


def graph_of(fork: TaskRecord, loop: Node | None) -> tuple[Graph, list[Node]]:
    """With the first node of each branch."""
    graph, firsts = Graph(), []
    for index, source in enumerate(fork.input["forkedTaskDefs"]):
        escaped = _escaped(source, in_template=False)
        with located(f"Forked task {index}"):
            first = graph.link([convert(escaped, WorkflowTask)], [escaped], None, loop)
        assert first is not None
        firsts.append(first)
    for slot in fork.secrets:
        match slot.path:
            case ["forkedTaskDefs", int(index), "inputParameters", *path]:
                firsts[index].secrets.append(SecretSlot(path, slot.parts))
    return graph, firsts


def _escaped(value: Any, in_template: bool) -> Any:
    if isinstance(value, dict):
        return {k: _escaped(item, in_template or k in _TEMPLATES) for k, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item, in_template) for item in value]
    return value.replace("${", "$${") if in_template and isinstance(value, str) else value
