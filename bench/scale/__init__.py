"""Nothing may grow faster than its job: ten times the size may cost twelve times as much.

Each module here lists its `CASES`. Each size of a case gets a new server, on a new SQLite file.
"""

import pkgutil
import re
from collections.abc import Awaitable, Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench.rig import Rig, rig

TIMES, MOST_TIMES = 10, 12
# A smaller cost counts as this much, since clock ticks and the allocator blur it.
FLOORS = {"CPU s": 0.1, "MB of memory": 5.0, "MB stored": 0.05, "MB written": 0.5}

Costs = dict[str, float]


class Case(NamedTuple):
    name: str
    size: int  # the usual one
    work: Callable[[Rig, int], Awaitable[object]]  # which must check its own result
    prepare: Callable[[Rig, int], Awaitable[object]] | None = None  # is not counted
    # Costs of a job that is itself quadratic, as when each call sends the whole history.
    squared: tuple[str, ...] = ()


def all_cases() -> dict[str, Case]:
    names = [each.name for each in pkgutil.iter_modules(__path__) if each.name != "__main__"]
    modules = [import_module(f"{__name__}.{name}") for name in names]
    return {case.name: case for module in modules for case in module.CASES}


async def measure(case: Case, size: int) -> Costs:
    with TemporaryDirectory() as folder:
        async with rig(f"{folder}/scale.db") as running:
            if case.prepare:
                await case.prepare(running, size)
            Path(f"/proc/{running.server.pid}/clear_refs").write_text("5")  # resets the peak
            before = _counters(running)
            await case.work(running, size)
            return {what: count - before[what] for what, count in _counters(running).items()}


def growth(small: Costs, large: Costs) -> Costs:
    return {what: large[what] / max(small[what], floor) for what, floor in FLOORS.items()}


def _counters(running: Rig) -> Costs:
    def field(file: str, name: str) -> int:
        text = Path(f"/proc/{running.server.pid}/{file}").read_text()
        return int(re.findall(rf"^{name}:\s*(\d+)", text, re.MULTILINE)[0])

    return {
        "CPU s": running.server.family_cpu_seconds(),
        "MB of memory": field("status", "VmHWM") * 1024 / 1e6,
        "MB stored": running.stored_bytes() / 1e6,
        "MB written": field("io", "write_bytes") / 1e6,
    }
