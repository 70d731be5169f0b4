"""Agent runs and export files of a release, which must come out as they did in that release."""

import gzip
import json

import pytest

from tests.support.recordings import replay
from tests.support.servers import Server
from tests.upgrade import agent_world as world
from tests.upgrade.agent_runs import CASES
from tests.upgrade.dumps import KEPT, restore


def read(file):
    return gzip.decompress(file.read_bytes()).decode()


def without_additions(now, then):
    """A view may gain fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


@pytest.mark.parametrize("kept", sorted(KEPT.glob("agents-*")), ids=lambda kept: kept.name)
async def test_every_agent_run_ends_as_it_would_have(kept, sqlite_db, mock):
    expected = json.loads(read(kept / "expected.json.gz"))
    world.furnish(mock)
    restore(read(kept / "dump.sql.gz"), sqlite_db, mock)
    async with Server(sqlite_db, mock.env) as server:
        for name, run in expected["runs"].items():
            print("Finishing", name)  # a timeout does not say which
            if then := run.get("views"):
                assert without_additions(await world.views(server, run["id"]), then) == then, name
            outcome = await world.outcome(server, run["id"])
            assert outcome["status"] == CASES[name].ends_as, name
            assert outcome == run["outcome"], name  # a repeated call would be one more task
    assert world.calls_made(mock) == expected["calls"]


@pytest.mark.parametrize("file", sorted(KEPT.glob("*/export-*")), ids=lambda file: file.name)
async def test_an_export_file_replays_with_no_difference(file):
    difference = (await replay(json.loads(read(file)))).difference
    assert difference is None, "\n".join([difference.summary, *difference.diff()])
