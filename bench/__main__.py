"""`python -m bench [ROW...] [--peer NAME]...` or `python -m bench WORKLOAD... [--db PATH]`"""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from bench.databases import ON_POSTGRES
from bench.peers.comparison import compare
from bench.peers.report import table
from bench.peers.roster import PEERS
from bench.peers.rows import ROWS
from bench.rig import rig
from bench.workloads import WORKLOADS

ON_ITS_OWN = [*WORKLOADS, *ON_POSTGRES]
RECORD = Path("build/bench.json")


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


async def side_by_side(names: list[str], peers: list[str] | None, record: Path | None) -> None:
    rows = [row for row in ROWS.values() if row.name in (names or ROWS)]
    chosen = [peer for peer in PEERS.values() if peer.name in (peers or PEERS)]
    results = await compare(chosen, rows, record or RECORD)
    print(table(results))
    if any(isinstance(row.get("tenuto"), str) for row in results.values()):
        raise SystemExit("Tenuto failed a row")


parser = ArgumentParser("python -m bench", description="Measure Tenuto, beside its peers or alone.")
parser.add_argument(
    "names",
    nargs="*",
    help=f"rows of the comparison: {', '.join(ROWS)} (default: all). "
    f"Or workloads for Tenuto alone: {', '.join(ON_ITS_OWN)}",
)
parser.add_argument("--peer", action="append", choices=PEERS, help="repeatable (default: all)")
parser.add_argument("--json", type=Path, help=f"where the comparison is kept (default: {RECORD})")
parser.add_argument("--db", help="a scratch database (default: a new file for each workload)")
options = parser.parse_args()
names = set(options.names)
if unknown := names - {*ROWS, *ON_ITS_OWN}:
    parser.error(f"no such row or workload: {', '.join(sorted(unknown))}")
if names <= ROWS.keys():
    if options.db:
        parser.error("--db does not apply to the comparison: TMPDIR says where its databases go")
    uvloop.run(side_by_side(options.names, options.peer, options.json))
elif names & ROWS.keys() or options.peer or options.json:
    parser.error("rows, --peer and --json belong to the comparison: name workloads without them")
elif options.db and names & ON_POSTGRES.keys():
    parser.error(f"--db does not apply to {' or '.join(ON_POSTGRES)}, which make their own")
else:
    uvloop.run(measure(options.names, options.db))
