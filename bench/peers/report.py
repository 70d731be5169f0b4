"""The table: every figure of every peer, and whether Tenuto meets each target."""

from collections.abc import Iterator
from statistics import median

from bench.peers.roster import BASELINE, PEERS
from bench.peers.rows import BEST, BEST_RESUMING, ROWS, Target
from bench.peers.turns import Spread

Samples = dict[str, list[float]]  # by figure, with one for each round
# By row and then by peer: the samples, or why there are none.
Results = dict[str, dict[str, Samples | str]]


def table(results: Results) -> str:
    """As Markdown, with a note below for each missing figure."""
    peers = [name for name in [*PEERS, BASELINE] if any(name in row for row in results.values())]
    lines = [["Figure", *peers, "Target", "Result"], ["---", *["--:"] * len(peers), "---", "---"]]
    for name, row in results.items():
        targets = {target.figure: target for target in ROWS[name].targets}
        measured = [figure for found in row.values() if isinstance(found, dict) for figure in found]
        for figure in dict.fromkeys([*targets, *measured]):
            cells = [_cell(row.get(peer, ""), figure) for peer in peers]
            target = targets.get(figure)
            judged = [_aim(target), verdict(target, row)] if target else ["", ""]
            lines.append([figure, *cells, *judged])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rows = [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]
    return "\n".join([*rows, "", *_notes(results)]).rstrip()


def verdict(target: Target, row: dict[str, Samples | str]) -> str:
    values = {
        peer: median(found[target.figure])
        for peer, found in row.items()
        if isinstance(found, dict) and target.figure in found
    }
    if (ours := values.pop("tenuto", None)) is None:
        return "MISSED: no figure" if "tenuto" in row else "not judged"
    limit, comparison = target.bound, ""
    if target.against:
        rivals = [peer for peer in values if _is_rival(peer, target.against)]
        if not rivals:
            return "not judged: no peer's figure"
        best = (max if target.more_is_better else min)(rivals, key=values.__getitem__)
        limit *= values[best]
        comparison = f": {_number(ours / values[best])} times {best}"
    met = ours >= limit if target.more_is_better else ours <= limit
    return ("met" if met else "MISSED") + comparison


def _is_rival(name: str, against: str) -> bool:
    if name == BASELINE:
        return against == BASELINE
    peer = PEERS[name]
    kinds = {BEST: peer.durable, BEST_RESUMING: peer.durable and peer.resumes_by_itself}
    return kinds.get(against, name.startswith(against))


def _aim(target: Target) -> str:
    bound = f"{'at least' if target.more_is_better else 'at most'} {_number(target.bound)}"
    return f"{bound} times {target.against}" if target.against else bound


def _cell(found: Samples | str, figure: str) -> str:
    if isinstance(found, str):
        return found.partition(":")[0]
    if not (samples := found.get(figure)):
        return ""
    return str(Spread.of(samples)) if len(samples) > 1 else _number(samples[0])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _notes(results: Results) -> Iterator[str]:
    for name, row in results.items():
        for peer, found in row.items():
            if isinstance(found, str):
                yield f"- {peer}, `{name}`: {found}"
