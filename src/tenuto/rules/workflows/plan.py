"""A workflow definition, compiled once: every task knows what follows it."""

from collections import defaultdict
from dataclasses import dataclass, field

from tenuto.model.codec import Json
from tenuto.model.definitions import WorkflowDef, WorkflowTask
from tenuto.model.errors import InvalidError, located
from tenuto.model.wire import convert
from tenuto.rules.expressions import Template

SWITCH = "SWITCH"
FORK_JOIN = "FORK_JOIN"
JOIN = "JOIN"
TERMINATE = "TERMINATE"
SIMPLE = "SIMPLE"


@dataclass(eq=False, slots=True)
class Node:
    task: WorkflowTask
    source: Json  # as its author wrote it
    input: Template
    next: "Node | None"  # None at the end of the workflow, or of a fork's branch
    cases: "dict[str, Node | None]" = field(default_factory=dict)
    default: "Node | None" = None
    branches: "list[Node]" = field(default_factory=list)

    @property
    def ref(self) -> str:
        return self.task.task_reference_name


class Plan:
    def __init__(self, source: Json) -> None:
        self.source = source
        self.definition = convert(source, WorkflowDef)
        self.nodes: dict[str, Node] = {}
        self.joins_of: dict[str, list[str]] = defaultdict(list)
        self.first = self._link(self.definition.tasks, source["tasks"], None)
        with located("outputParameters"):
            self.output = Template(self.definition.output_parameters)

    def _link(
        self, tasks: list[WorkflowTask], sources: list[Json], after: Node | None
    ) -> Node | None:
        """Chain a sequence so that it leads to `after`, and return its first node."""
        for task, source in zip(reversed(tasks), reversed(sources), strict=True):
            after = self._node(task, source, after)
        return after if tasks else None

    def _node(self, task: WorkflowTask, source: Json, after: Node | None) -> Node:
        ref = task.task_reference_name
        if ref in self.nodes:
            raise InvalidError(f"taskReferenceName '{ref}' is used more than once")
        with located(f"The inputParameters of task '{ref}'"):
            node = self.nodes[ref] = Node(task, source, Template(task.input_parameters), after)
        for case, tasks in task.decision_cases.items():
            node.cases[case] = self._link(tasks, source["decisionCases"][case], after)
        node.default = self._link(task.default_case, source.get("defaultCase") or [], after)
        for position, tasks in enumerate(task.fork_tasks):
            if first := self._link(tasks, source["forkTasks"][position], None):
                node.branches.append(first)
        self._link(task.loop_over, source.get("loopOver") or [], None)
        if task.type == JOIN:
            for member in set(task.join_on):
                self.joins_of[member].append(ref)
        return node
