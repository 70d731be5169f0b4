"""`python -m bench [WORKLOAD...] [--db PATH]`"""

from argparse import ArgumentParser
from tempfile import TemporaryDirectory

import uvloop

from bench.databases import ON_POSTGRES
from bench.rig import rig
from bench.workloads import WORKLOADS

NAMES = [*WORKLOADS, *ON_POSTGRES]


async def figures_of(name: str, db: str | None) -> list[tuple[str, float]]:
    """All are gathered first, so that a workload that fails its checks prints none."""
    if name in ON_POSTGRES:
        return [figure async for figure in ON_POSTGRES[name]()]
    with TemporaryDirectory() as folder:
        async with rig(db or f"{folder}/bench.db") as running:
            return [figure async for figure in WORKLOADS[name](running)]


async def measure(names: list[str], db: str | None) -> None:
    print(f"| {'Workload':10} | {'Figure':34} | {'Value':>8} |")
    print(f"|{'-' * 12}|{'-' * 36}|{'-' * 9}:|")
    for name in names:
        for label, value in await figures_of(name, db):
            print(f"| {name:10} | {label:34} | {value:8.1f} |", flush=True)


parser = ArgumentParser("python -m bench", description="Measure a real Tenuto server.")
parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(NAMES)} (default: all)")
parser.add_argument("--db", help="a scratch database (default: a new file for each workload)")
options = parser.parse_args()
if unknown := set(options.workloads) - set(NAMES):
    parser.error(f"no such workload: {', '.join(sorted(unknown))}")
if options.db and set(options.workloads) & ON_POSTGRES.keys():
    parser.error(f"--db does not apply to {' or '.join(ON_POSTGRES)}, which make their own")
uvloop.run(measure(options.workloads or (list(WORKLOADS) if options.db else NAMES), options.db))
