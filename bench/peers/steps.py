"""`python -m bench.peers.steps [--peer NAME]...`: steps a second of one function on each engine."""

import asyncio
import time
from argparse import ArgumentParser
from contextlib import AsyncExitStack
from functools import partial

import uvloop

from bench.peers import restate_server
from bench.peers.comparison import prepare
from bench.peers.functions import sum_after
from bench.peers.protocol import Peer
from bench.peers.roster import ENGINES
from bench.peers.trial import Trial, trial_of
from bench.peers.turns import Spread, in_turns

# Runs, all at once, and the steps of each.
SHAPES = {"one run": (1, 500), "50 at once": (50, 10)}


async def _sample(trial: Trial) -> dict[str, float]:
    figures = {}
    for shape, (runs, steps) in SHAPES.items():
        cpu, began = trial.cpu_seconds(), time.perf_counter()
        async with asyncio.timeout(120):
            await trial.answers(runs, str(steps), sum_after(steps))
        figures[f"Steps a second, {shape}"] = runs * steps / (time.perf_counter() - began)
        figures[f"CPU ms a step, {shape}"] = (trial.cpu_seconds() - cpu) * 1000 / (runs * steps)
    return figures


async def _measure(peers: list[Peer], rounds: int) -> dict[str, dict[str, Spread]]:
    async with AsyncExitStack() as stack:
        samplers = {}
        for peer in peers:
            trial = await stack.enter_async_context(trial_of(peer))
            await trial.launch()
            await trial.answers(10, "10", sum_after(10))  # a warm-up
            samplers[peer.name] = partial(_sample, trial)
        return await in_turns(samplers, rounds)


def _verdict(row: dict[str, Spread]) -> str:
    rivals = [name for name in row if not name.startswith("tenuto")]
    if "tenuto" not in row or not rivals:
        return "not judged"
    best = max(rivals, key=lambda name: row[name].median)
    times = row["tenuto"].median / row[best].median
    return f"{'met' if times > 1 else 'MISSED'}: {times:.2f} times {best}"


def main() -> None:
    parser = ArgumentParser("python -m bench.peers.steps", description=__doc__)
    parser.add_argument("--peer", action="append", choices=ENGINES, help="default: all")
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=5)
    options = parser.parse_args()
    peers = [peer for name, peer in ENGINES.items() if name in (options.peer or ENGINES)]
    if restate_server.has_network():
        for peer in peers:
            prepare(peer)
        if ENGINES["restate"] in peers:
            restate_server.restart_without_network()
    results = uvloop.run(_measure(peers, options.rounds))
    print(f"| | {' | '.join(peer.name for peer in peers)} | Ahead of every peer |")
    print(f"|---|{'--:|' * len(peers)}---|")
    for figure, row in results.items():
        cells = " | ".join(str(row[peer.name]) for peer in peers)
        print(f"| {figure} | {cells} | {_verdict(row) if figure.startswith('Steps') else ''} |")


if __name__ == "__main__":
    main()
