"""Large requests and runs cost no more work than they need, so others are not held up."""

import asyncio
import gzip
import json
import random

import pytest

from tenuto.engine.live_text import Attempt, Reader, _Piece
from tenuto.model import codec
from tenuto.model.errors import InvalidError
from tenuto.model.json_text import is_deeper_than
from tenuto.rules.json_schema import schema_for
from tenuto.services.agents import skills
from tests.support.postgres import Cluster
from tests.support.servers import Server
from tests.support.skills import REVIEW, register

PADDING = b" " * 20_000


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


def test_an_answer_may_have_any_number_of_items_behind_a_reference():
    schema = schema_for({"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}})
    assert "$[10001]: 'x' is not of type" in schema.problem([1] * 10_001 + ["x"])


def test_depth_is_read_from_the_bytes():
    dice = random.Random(1)

    def text():
        return "".join(dice.choices('[]{}"\\é', k=dice.randrange(5)))

    for depth in [*range(8)] * 40:
        value = text()
        for _ in range(depth):
            value = dice.choice([[text(), value, text()], {text(): value}])
        document = codec.encode([[], value])
        levels = max(depth, 1) + 1
        assert is_deeper_than(levels - 1, document)
        assert not is_deeper_than(levels, document)


@pytest.mark.parametrize(
    "document",
    [
        *(b"NaN", b"1e999", b'"\\ud83d"', b'"\xff"', b"[1,]", b'{"a":1,"a":2}', b"\xef\xbb\xbf1"),
        b"[-0,-0.0,1.0,1e2,0.1,5e-324,18446744073709551616,-9223372036854775809]",
        *(b"9" * digits for digits in (999, 1000, 1001)),
        *(b"[" * depth + b"]" * depth for depth in (100, 101)),
    ],
    ids=lambda document: f"{document[:12]}-{len(document)}",
)
def test_a_large_document_is_read_as_a_small_one_is(document):
    def outcome(given):
        try:
            return repr(codec.parse(given))
        except InvalidError as error:
            return str(error)

    assert outcome(document + PADDING) == outcome(document)


def test_a_large_document_is_not_walked(monkeypatch):
    value, walks = {"items": [{"n": n} for n in range(5000)]}, spy(monkeypatch, codec, "storable")
    assert codec.within_limits(codec.parse(json.dumps(value).encode())) == value
    assert not walks


def test_readers_share_one_copy_of_live_text():
    attempt, readers = Attempt("run", 1, 1), [Reader(), Reader()]
    for offset, text in ((0, "one"), (3, " two")):
        joined = {}
        for reader in readers:
            reader.take(_Piece("run", attempt, offset, text), joined)
    assert readers[0].text_of(attempt) == "one two"
    assert readers[0].text_of(attempt) is readers[1].text_of(attempt)


async def test_a_refused_compressed_body_ends_its_connection(tmp_path):
    async with Server(str(tmp_path / "t.db")) as server:
        options = {"headers": {"Content-Encoding": "gzip"}}
        for path, body, status, connection in (
            ("/nothing", b" " * 5_000_000, 404, "close"),
            ("/metadata/taskdefs", b"[]" + b" " * 5_000_000, 200, None),
        ):
            reply = await server.send("POST", path, data=gzip.compress(body, 1), **options)
            assert (reply.status, reply.headers.get("Connection")) == (status, connection)


async def test_a_skill_is_unpacked_once_for_many_uses(tmp_path, monkeypatch):
    async with Server(str(tmp_path / "t.db")) as server:
        await register(server, REVIEW, model="openai/any")
        unpacked = spy(monkeypatch, skills, "unpack")
        request = {"framework": "skill", "skillRef": {"name": "review"}}
        await asyncio.gather(*(server.post("/agent/compile", request) for _ in range(5)))
        assert len(unpacked) == 1


@pytest.mark.full
async def test_a_node_reads_the_catalog_again_only_for_what_others_wrote(monkeypatch):
    with Cluster() as cluster:
        url = cluster.fresh_database()
        async with Server(url) as one, Server(url) as other:
            await one.get("/metadata/taskdefs")
            catalog = one.app.engine.catalog
            reads = spy(monkeypatch, catalog, "_reload")
            await one.post("/metadata/taskdefs", [{"name": f"t{n % 5}"} for n in range(10)])
            for stored in (True, False):
                assert (
                    await catalog.register("task", "u", 1, {"name": "u"}, overwrite=False) is stored
                )
            assert not reads
            await other.call("DELETE", "/metadata/taskdefs/t0")
            await one.post("/metadata/taskdefs", [{"name": "v"}])
            assert sorted(catalog.task_defs) == ["t1", "t2", "t3", "t4", "u", "v"]
