"""`tenuto backup`, beside a running server."""

import pytest

from tenuto.app import back_up_database
from tenuto.model.errors import TenutoError
from tests.support.api import task
from tests.support.commands import tenuto
from tests.support.servers import Server


async def test_a_run_in_flight_finishes_from_the_backup(sqlite_db, tmp_path):
    backup = tmp_path / "backup.db"
    async with Server(sqlite_db) as server:
        id = await server.start([task("work")])
        outcome = await tenuto("backup", backup, "--db", sqlite_db)
        assert outcome.code == 0, outcome.stderr

    assert list(tmp_path.glob("*backup*")) == [backup]
    async with Server(backup) as restored:
        await restored.report(await restored.poll("work"))
        assert (await restored.ended(id))["status"] == "COMPLETED"


@pytest.mark.parametrize(
    ("db", "target", "message"),
    [
        ("missing.db", "new.db", "no SQLite file"),
        ("notes.txt", "notes.txt", "exists already"),
        ("notes.txt", "new.db", "not a database"),
        ("postgresql://127.0.0.1/tenuto", "new.db", "pg_dump"),
    ],
)
def test_a_refused_backup_writes_nothing(tmp_path, monkeypatch, db, target, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("Some notes")

    with pytest.raises(TenutoError, match=message):
        back_up_database(db, target)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["Some notes"]
