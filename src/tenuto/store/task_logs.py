"""The lines that workers log about their tasks. They are stored apart from the run."""

from collections.abc import Sequence
from itertools import chain

from tenuto.store.protocol import Store
from tenuto.store.sql import placeholders

_LINES_PER_STATEMENT = 500
_EXECUTION = "(SELECT execution FROM tasks WHERE id = $1)"


async def append(store: Store, task_id: str, lines: Sequence[tuple[int, str]]) -> None:
    """Each line comes with its time."""
    for start in range(0, len(lines), _LINES_PER_STATEMENT):
        some = lines[start : start + _LINES_PER_STATEMENT]
        rows = ", ".join(
            f"({_EXECUTION}, $1, {placeholders(2, after=1 + 2 * n)})" for n in range(len(some))
        )
        values = chain.from_iterable((created, line.encode()) for created, line in some)
        statement = f"INSERT INTO task_logs (execution, task, created, line) VALUES {rows}"
        await store.modify(statement, task_id, *values)


async def read(store: Store, task_id: str) -> list[tuple[int, str]]:
    statement = f"""SELECT created, line FROM task_logs
        WHERE execution = {_EXECUTION} AND task = $1 ORDER BY created, number"""
    return [(created, line.decode()) for created, line in await store.select(statement, task_id)]
