"""What ended in the step that was just committed."""

from collections import OrderedDict
from collections.abc import Iterable

from tenuto.model.records import TaskRecord
from tenuto.rules.tasks.run import Run

_REMEMBERED = 4096


class Endings:
    """Tells of each end once: two steps in one millisecond would both seem to have made it."""

    def __init__(self) -> None:
        self._told: OrderedDict[tuple[str, int], None] = OrderedDict()

    def of_tasks(self, run: Run, changed: Iterable[TaskRecord]) -> list[TaskRecord]:
        now = run.now
        return [task for task in changed if task.ended == now and self._is_news(task.id, now)]

    def of_run(self, run: Run) -> bool:
        return run.execution.ended == run.now and self._is_news(run.id, run.now)

    def _is_news(self, ended_id: str, now: int) -> bool:
        if (ended_id, now) in self._told:
            return False
        self._told[ended_id, now] = None
        if len(self._told) > _REMEMBERED:
            self._told.popitem(last=False)
        return True
