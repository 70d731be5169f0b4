"""Files that must be refused, and left as they were."""

import fcntl
import os
import sqlite3
from contextlib import ExitStack, closing

import pytest

from tenuto import app
from tenuto.model.errors import ConflictError, InvalidError
from tenuto.store.sqlite.file import back_up, open_for_writing
from tests.support.faults import opened


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file.db"


def execute(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute(statement)


async def assert_refused_untouched(file, complaint):
    before = file.read_bytes()
    with pytest.raises(InvalidError, match=complaint):
        await app.open_store(file)
    assert file.read_bytes() == before


async def test_a_newer_format(file):
    await (await app.open_store(file)).close()
    execute(file, "PRAGMA user_version = 999")
    await assert_refused_untouched(file, r"file\.db was written by a newer release.*format 999")


async def test_another_programs_database(file):
    execute(file, "CREATE TABLE recipes (name)")
    await assert_refused_untouched(file, "another program's database")


async def test_a_file_that_is_no_database(file):
    file.write_text("Dear diary, " * 100)
    await assert_refused_untouched(file, "not a database")


async def test_a_file_in_use_even_through_a_link(file, tmp_path):
    (link := tmp_path / "link.db").symlink_to(file)
    async with opened(file):
        with pytest.raises(ConflictError, match="in use"):
            await app.open_store(link)


def test_commits_and_backups_ask_macos_to_empty_the_drives_cache(file, tmp_path, monkeypatch):
    with ExitStack() as stack:
        assert open_for_writing(file, stack).execute("PRAGMA fullfsync").fetchone() == (1,)
    asked, copy = [], tmp_path / "copy.db"
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda fd, what: asked.append((os.fstat(fd).st_ino, what)))
    back_up(file, copy)
    assert asked == [(copy.stat().st_ino, 51), (tmp_path.stat().st_ino, 51)]
