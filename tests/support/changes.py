"""Steps to commit straight to a store."""

from msgspec.structs import replace

from tenuto.model.codec import encode
from tenuto.model.records import Event, Execution, Executor, Kind, TaskRecord
from tenuto.store.protocol import Change


def change(id, revision=0, *, root=None, priority=0, at=1, given=None, run=None, **parts):
    plain = Execution(id, Kind.WORKFLOW, "test", 1, "hash", root or id, 1, updated=at)
    run = replace(plain, priority=priority, **(run or {}))
    new_input = b"" if revision else encode(given or {})
    return Change(run, revision, encode(run), new_input, **parts)


def task(seq, id, **fields):
    record = TaskRecord(seq, id, "ref", "work", "work", Executor.WORKER, 1, **fields)
    return record, encode(record)


def events(*types):
    return [encode(Event(type, 1)) for type in types]
