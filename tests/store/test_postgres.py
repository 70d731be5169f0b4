"""What only PostgreSQL must do: be shared by several stores, go away, and come back."""

import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest

from tenuto import app
from tenuto.model.errors import InvalidError, UnavailableError
from tenuto.store.protocol import THE_CATALOG, CatalogEntry
from tests.support.api import eventually
from tests.support.changes import change, events, task
from tests.support.faults import opened
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.full


@pytest.fixture
async def one(postgres_db):
    async with opened(postgres_db) as store:
        yield store


@pytest.fixture
async def other(postgres_db):
    async with opened(postgres_db) as store:
        yield store


async def test_stores_that_open_together_migrate_once(postgres_db, cluster):
    async def open_and_write(id):
        async with opened(postgres_db) as store:
            return await store.commit([change(id)])

    assert await asyncio.gather(*map(open_and_write, "abcdef")) == [set()] * 6
    assert cluster.sql(postgres_db, "SELECT count(*) = max(number) FROM migrations") == "t"
    assert cluster.sql(postgres_db, "SELECT count(*) FROM executions") == "6"


async def test_a_newer_format_is_refused_by_name(one, postgres_db, cluster):
    cluster.sql(postgres_db, "INSERT INTO migrations VALUES (999)")
    name = postgres_db.rpartition("/")[2]
    with pytest.raises(InvalidError, match=f"/{name} was written by a newer.*format 999") as raised:
        await app.open_store(postgres_db)
    assert PASSWORD not in str(raised.value)


async def test_another_programs_tables_are_left_alone(postgres_db, cluster):
    cluster.sql(postgres_db, "CREATE TABLE tasks AS SELECT 'theirs' AS title")
    with pytest.raises(InvalidError, match='"tasks" already exists'):
        await app.open_store(postgres_db)
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    assert cluster.sql(postgres_db, tables) == "tasks"


async def test_a_nul_in_a_name_is_refused_and_is_not_taken_for_an_outage(one):
    with pytest.raises(InvalidError, match="cannot hold this name"):
        await one.load("a\0")
    with pytest.raises(InvalidError, match="cannot hold this name"):
        await one.commit([change("a", run={"correlation_id": "\0"})])
    assert await one.commit([change("a")]) == set()


async def test_both_formats_have_the_same_columns(one, sqlite_db, postgres_db, cluster):
    """`tenuto copy` counts on it."""
    async with opened(sqlite_db):
        with closing(sqlite3.connect(sqlite_db)) as file:
            found = file.execute(
                """SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c
                WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*'"""
            ).fetchall()
    theirs = """SELECT table_name || '.' || column_name FROM information_schema.columns
        WHERE table_schema = 'public'"""
    assert set() < {column for (column,) in found} <= set(cluster.sql(postgres_db, theirs).split())


async def test_of_two_steps_from_one_revision_exactly_one_lands(one, other):
    ids = [f"run{number}" for number in range(40)]

    def steps(revision, by, order):
        parts = {"events": events(by)}
        return [
            change(id, revision, tasks=[task(1, f"{id}-task", reason=by)], **parts) for id in order
        ]

    for revision in range(10):
        lost_by_one, lost_by_other = await asyncio.gather(
            one.commit(steps(revision, "one", ids)),
            other.commit(steps(revision, "other", ids[::-1])),  # the order that could deadlock
        )
        assert sorted([*lost_by_one, *lost_by_other]) == sorted(ids)
        for id in ids:
            winner, rows = "other" if id in lost_by_one else "one", await one.load(id)
            assert (rows.revision, rows.tasks[0].reason) == (revision + 1, winner)
            assert [event.type for _, event in await other.events(id, revision, 9)] == [winner]


async def test_a_reader_sees_no_gap_while_two_stores_write_to_one_tree(one, other):
    await one.commit([change("root")])

    async def write(store, id):
        for revision in range(50):
            assert not await store.commit([change(id, revision, root="root", events=events(id))])

    seen = []
    async with asyncio.TaskGroup() as writers:
        writers.create_task(write(one, "left"))
        writers.create_task(write(other, "right"))
        while not seen or seen[-1] < 100:
            seen += [id for id, _ in await one.events("root", max(seen, default=0), 100)]
    assert seen == list(range(1, 101))


async def test_one_of_two_registrations_wins_and_the_catalogs_revision_moves(one, other):
    before = (await other.peers.revisions([]))[THE_CATALOG]
    first, second = (CatalogEntry("workflow", "w", 1, f"h{n}", n, n) for n in (1, 2))
    won = await asyncio.gather(
        one.register(first, b"one", overwrite=False),
        other.register(second, b"two", overwrite=False),
    )
    assert sorted(won) == [False, True]
    assert await one.catalog() == [first if won[0] else second]
    assert (await other.peers.revisions([]))[THE_CATALOG] > before


async def test_claims_are_orphans_only_once_their_node_has_no_lease(one, other):
    await one.peers.renew("holder")
    await one.commit([change("a", claimed=["holder"])])
    assert await other.peers.renew("asker") == ["asker", "holder"]
    assert await other.orphaned_claims("asker") == []
    await one.peers.leave("holder")
    assert await other.orphaned_claims("asker") == [("a", "holder")]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_a_store_is_unavailable_in_an_outage_and_then_carries_on(one, cluster, mode):
    await one.commit([change("a")])
    await one.load("a")
    await asyncio.to_thread(cluster.stop, mode)
    try:
        for _ in range(2):  # on the broken connection, and then on none
            with pytest.raises(UnavailableError):
                await one.commit([change("a", 1)])
            with pytest.raises(UnavailableError):
                await one.load("a")
    finally:
        await asyncio.to_thread(cluster.start)
    assert await one.commit([change("a", 1)]) == set()
    assert (await one.load("a")).revision == 2


async def test_hints_are_heard_again_after_a_restart(one, other, cluster):
    heard = []
    other.peers.listen(heard.extend)
    await asyncio.to_thread(cluster.restart)

    async def told():
        with suppress(UnavailableError):
            await other.peers.renew("listener")
            await one.peers.tell(["news"])
        return heard

    assert set(await eventually(told)) == {"news"}
