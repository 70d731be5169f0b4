"""The tasks that workers have from this node, whose results a drain waits for."""

from tenuto.engine.node import Node
from tenuto.model.records import Executor
from tenuto.model.tasks import TaskStatus
from tenuto.rules.tasks.run import Changes


class Handouts:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._tasks: set[tuple[str, int]] = set()  # execution id, seq

    def __len__(self) -> int:
        return len(self._tasks) if self._node.is_alone else 0

    def note(self, execution_id: str, changes: Changes) -> None:
        if not self._node.is_alone:  # any node takes a result, and this one would not see it come
            self._tasks.clear()
            return
        for seq in changes.dropped:
            self._tasks.discard((execution_id, seq))
        for seq, task in changes.tasks.items():
            if task.executor is not Executor.WORKER or task.status is not TaskStatus.IN_PROGRESS:
                self._tasks.discard((execution_id, seq))
            elif task.node == self._node.node:
                self._tasks.add((execution_id, seq))
