import pytest

from tenuto.model.errors import InvalidError
from tenuto.store import pauses
from tests.support.agents import config, http, start
from tests.support.api import eventually, task
from tests.support.mock import calls
from tests.support.pauses import Receiver, answer, next_pause
from tests.support.servers import Server


async def all_announced(server):
    async def none_is_owed():
        return not await pauses.earliest(server.app.engine.store, 1)

    await eventually(none_is_owed)


async def test_a_pause_is_announced_as_the_inbox_shows_it_until_that_is_taken(db, mock):
    receiver = Receiver(mock, 307)
    mock.script(calls(("pay", {"amount": 5})))
    env = receiver.env | {"TENUTO_PUBLIC_URL": "https://shop.example/"}
    async with Server(db, env, public_egress_only=True) as server:
        pause = await next_pause(server, await start(server, config(http(mock, "pay", gated=True))))
        await all_announced(server)
    (id, message), again = receiver.messages
    assert (id, message["type"], message["data"]) == (pause["id"], "pause.opened", pause)
    assert message["url"] == f"https://shop.example/inbox/{id}"
    assert again == (id, message)
    assert {call["name"] for call in mock.tool_calls} == {"hook"}  # no redirect was followed


async def test_a_new_webhook_hears_of_what_is_open_and_not_of_what_was_answered(db, mock):
    async with Server(db) as server:
        answered = await next_pause(server, await server.start([task("first", "HUMAN")]))
        waiting = await next_pause(server, await server.start([task("second", "HUMAN")]))
        assert (await answer(server, answered, response={"ok": True})).status == 200
    receiver = Receiver(mock)
    async with Server(db, receiver.env) as server:
        await all_announced(server)
    assert [id for id, _ in receiver.messages] == [waiting["id"]]


@pytest.mark.full
async def test_two_nodes_announce_each_pause_once(postgres_db, mock):
    receiver = Receiver(mock)
    async with Server(postgres_db, receiver.env) as one, Server(postgres_db, receiver.env) as two:
        for server in [one, two] * 15:
            await server.start([task("review", "HUMAN")])
        await all_announced(one)
    assert len(receiver.messages) == len(dict(receiver.messages)) == 30


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TENUTO_WEBHOOK_URL", ""),
        ("TENUTO_WEBHOOK_SECRET", ""),
        ("TENUTO_WEBHOOK_SECRET", "not base64"),
    ],
)
async def test_a_webhook_that_is_half_set_up_stops_the_start(db, mock, name, value):
    server = Server(db, Receiver(mock).env | {name: value})
    async with server.http:
        with pytest.raises(InvalidError, match=name):
            await server.boot()
