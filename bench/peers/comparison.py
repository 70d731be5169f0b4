"""Takes each peer through the rows, one peer at a time."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

from bench.peers.protocol import Peer
from bench.peers.report import Results
from bench.peers.rows import Figures, Row
from bench.peers.trial import Trial, python_of, trial_of


async def compare(peers: list[Peer], rows: list[Row], record: Path) -> Results:
    """`record` is rewritten as each result comes, so an interrupted comparison loses none."""
    results: Results = {row.name: {} for row in rows}
    record.parent.mkdir(parents=True, exist_ok=True)
    began = time.monotonic()
    for peer in peers:
        its_rows = [row for row in rows if peer.name.startswith(row.only)]
        async for row, found in _outcomes(peer, its_rows):
            results[row.name][peer.name] = found
            record.write_text(json.dumps(results, indent=2))
            elapsed = time.monotonic() - began
            print(f"{elapsed:4.0f} s  {peer.name}, {row.name}: {found}", file=sys.stderr)
    return results


async def _outcomes(peer: Peer, rows: list[Row]) -> AsyncIterator[tuple[Row, Figures | str]]:
    """Rows share the peer's processes, which are replaced after a failure."""
    trial = None
    async with AsyncExitStack() as stack:
        for row in rows:
            if reason := peer.left_out.get(row.name):
                yield row, f"not run: {reason}"
                continue
            try:
                if not trial:
                    prepare(peer)
                    trial = await stack.enter_async_context(trial_of(peer))
                found = await _in_time(row, trial)
            except Exception as error:
                found = f"failed: {' '.join((str(error) or repr(error)).split())[:300]}"
            yield row, found
            if isinstance(found, str):
                trial = None
                await stack.aclose()


async def _in_time(row: Row, trial: Trial) -> Figures | str:
    try:
        async with asyncio.timeout(row.seconds) as limit:
            return await row.measure(trial)
    except TimeoutError:
        if not limit.expired():
            raise
        return f"timed out: not done in {row.seconds:.0f} s"


def prepare(peer: Peer) -> None:
    """No launch is to pay for a download, or for compiling its modules."""
    if peer.prepare:
        peer.prepare()
    subprocess.run([python_of(peer), "-c", f"import bench.peers.clients.{peer.client}"], check=True)
