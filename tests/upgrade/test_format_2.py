"""The migration of format 1's JSON, where the kept runs alone would not show a fault."""

import gzip
import json
from contextlib import ExitStack
from types import SimpleNamespace

import msgspec
import pytest

from tenuto.model.errors import InvalidError
from tenuto.model.records import Execution, Pause, TaskRecord
from tenuto.store.migrations import format_2
from tenuto.store.sqlite.file import open_for_writing
from tests.upgrade.dumps import KEPT, dump, restore

RECORDS = {"executions": Execution, "tasks": TaskRecord, "pauses": Pause}
SOMEWHERE = SimpleNamespace(url="http://127.0.0.1:1")
DUMPS = {
    "agents": gzip.decompress((KEPT / "agents-0001/dump.sql.gz").read_bytes()).decode(),
    "waits": (KEPT / "0001.sql").read_text(),
}


def migrated(name, file):
    restore(DUMPS[name], file, SOMEWHERE, SOMEWHERE)
    with ExitStack() as stack:
        db = open_for_writing(file, stack)
        return {
            table: [json.loads(body) for (body,) in db.execute(f"SELECT body FROM {table}")]
            for table in RECORDS
        }


def unread(body, record):
    """The fields that decoding has dropped in silence."""
    if isinstance(record, msgspec.Struct) and isinstance(body, dict):
        names = dict(zip(record.__struct_encode_fields__, record.__struct_fields__, strict=True))
        yield from body.keys() - names.keys() - {"type"}
        for key in body.keys() & names.keys():
            yield from unread(body[key], getattr(record, names[key]))


@pytest.mark.parametrize("name", DUMPS)
def test_every_field_is_read_whatever_the_size_of_a_batch(name, tmp_path, monkeypatch):
    bodies = migrated(name, tmp_path / "one.db")
    for table, record in RECORDS.items():
        assert not {
            f for body in bodies[table] for f in unread(body, msgspec.convert(body, record))
        }
    monkeypatch.setattr(format_2, "_BATCH_BYTES", 3000)
    assert migrated(name, tmp_path / "many.db") == bodies


def test_a_call_names_its_model_and_one_in_flight_loses_the_default_temperature(tmp_path):
    calls = [
        t
        for t in migrated("agents", tmp_path / "a.db")["tasks"]
        if t["type"] == "LLM_CHAT_COMPLETE"
    ]
    assert all(call["model"].startswith("openai/") for call in calls)
    in_flight = [call for call in calls if call.get("status") == "IN_PROGRESS"]
    assert {"openai/slow-judge", "openai/slow-json"} <= {call["model"] for call in in_flight}
    assert not any("temperature" in call["input"] for call in in_flight)


def test_a_migration_that_fails_leaves_the_database_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(format_2, "_PUT_PAUSE", "UPDATE missing SET body = $1")
    with pytest.raises(InvalidError, match="no such table: missing"):
        migrated("waits", tmp_path / "failed.db")
    restore(DUMPS["waits"], tmp_path / "before.db", SOMEWHERE, SOMEWHERE)
    assert dump(tmp_path / "failed.db", SOMEWHERE) == dump(tmp_path / "before.db", SOMEWHERE)
