"""`python -m bench [ROW...] [--peer NAME]...` or `python -m bench WORKLOAD... [--db PATH]`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from bench.databases import ON_POSTGRES
from bench.peers import restate_server
from bench.peers.comparison import compare, prepare
from bench.peers.protocol import Peer
from bench.peers.report import table
from bench.peers.roster import PEERS, baseline
from bench.peers.rows import ROWS
from bench.peers.trial import SAMPLE_SECONDS
from bench.rig import rig
from bench.workloads import WORKLOADS

ON_ITS_OWN = [*WORKLOADS, *ON_POSTGRES]
RECORD = Path("build/bench.json")
ROUNDS = 5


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


def leave_the_network(peers: list[Peer]) -> None:
    """Restate may run only without one, so all is downloaded first."""
    for peer in peers:
        try:
            prepare(peer)
        except Exception as error:  # the others can still be measured
            print(f"{peer.name} could not be installed: {error}", file=sys.stderr)
    restate_server.restart_without_network()


def side_by_side(options: Namespace) -> None:
    rows = [row for row in ROWS.values() if row.name in (options.names or ROWS)]
    peers = [peer for peer in PEERS.values() if peer.name in (options.peer or PEERS)]
    if PEERS["restate"] in peers and restate_server.has_network():
        leave_the_network(peers)
    if options.baseline:
        peers.insert(1, baseline(options.baseline.resolve() / "src"))
    rounds, seconds = options.rounds or ROUNDS, options.seconds or SAMPLE_SECONDS
    results = uvloop.run(compare(peers, rows, options.json or RECORD, rounds, seconds))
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
parser.add_argument("--rounds", type=int, choices=range(1, 10), help=f"default: {ROUNDS}")
parser.add_argument("--seconds", type=float, help=f"of each sample (default: {SAMPLE_SECONDS})")
parser.add_argument("--baseline", type=Path, help="an earlier checkout, to judge `launch` against")
parser.add_argument("--db", help="a scratch database (default: a new file for each workload)")
options = parser.parse_args()
names = set(options.names)
if unknown := names - {*ROWS, *ON_ITS_OWN}:
    parser.error(f"no such row or workload: {', '.join(sorted(unknown))}")
if names <= ROWS.keys():
    if options.db:
        parser.error("--db does not apply to the comparison: TMPDIR says where its databases go")
    if options.seconds is not None and not 0 < options.seconds <= 60:
        parser.error("--seconds must be above 0, and at most 60")
    if options.baseline and not (options.baseline / "src/tenuto").is_dir():
        parser.error(f"--baseline: {options.baseline} has no src/tenuto")
    if options.baseline and names and "launch" not in names:
        parser.error("--baseline applies only to the row `launch`")
    side_by_side(options)
elif names & ROWS.keys() or any(
    value is not None for name, value in vars(options).items() if name not in ("names", "db")
):
    parser.error("rows, and all options but --db, belong to the comparison and not to workloads")
elif options.db and names & ON_POSTGRES.keys():
    parser.error(f"--db does not apply to {' or '.join(ON_POSTGRES)}, which make their own")
else:
    uvloop.run(measure(options.names, options.db))
