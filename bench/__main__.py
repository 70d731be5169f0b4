"""`python -m bench [WORKLOAD...] [--db PATH]`"""

from argparse import ArgumentParser
from tempfile import TemporaryDirectory

import uvloop

from bench.rig import rig
from bench.workloads import WORKLOADS


async def measure(names: list[str], db: str | None) -> None:
    print(f"| {'Workload':10} | {'Figure':34} | {'Value':>8} |")
    print(f"|{'-' * 12}|{'-' * 36}|{'-' * 9}:|")
    for name in names:
        with TemporaryDirectory() as folder:
            async with rig(db or f"{folder}/bench.db") as running:
                # All are gathered first, so that a workload that fails its checks prints none.
                figures = [figure async for figure in WORKLOADS[name](running)]
        for label, value in figures:
            print(f"| {name:10} | {label:34} | {value:8.1f} |", flush=True)


parser = ArgumentParser("python -m bench", description="Measure a real Tenuto server.")
parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
parser.add_argument("--db", help="a scratch database (default: a new file for each workload)")
options = parser.parse_args()
if unknown := set(options.workloads) - WORKLOADS.keys():
    parser.error(f"no such workload: {', '.join(sorted(unknown))}")
uvloop.run(measure(options.workloads or list(WORKLOADS), options.db))
