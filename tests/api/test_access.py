import asyncio

import pytest

from tenuto import app
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.roles import Role
from tenuto.services.access import keys, tokens
from tests.support.api import eventually, task
from tests.support.commands import tenuto
from tests.support.servers import Server

# Tenuto does not know this spelling for loopback, so these tests need bind nothing else.
UNKNOWN_ADDRESS = "127.1"


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


async def read(server, headers=None):
    return await server.send("GET", "/metadata/workflow", headers=headers)


async def token_for(server, made):
    return (await server.post("/token", {"keyId": made.key.id, "keySecret": made.secret}))["token"]


async def test_a_secret_and_its_token_work_until_the_key_is_revoked(any_db):
    async with Server(any_db) as server:
        made = await server.app.services.keys.create("ada", Role.VIEWER)
        token = await token_for(server, made)
        await server.restart()
        ways = [bearer(made.secret), bearer(token), {"X-Authorization": token}]
        ways.append({"Cookie": f"tenuto_token={token}"})
        assert [(await read(server, way)).status for way in ways] == [200] * 4
        await server.app.services.keys.revoke("ada")
        assert [(await read(server, way)).status for way in [*ways, None]] == [401] * 5


@pytest.mark.full
async def test_tokens_and_revocations_reach_every_node(postgres_db):
    async with Server(postgres_db) as one, Server(postgres_db) as two:
        token = await token_for(two, await one.app.services.keys.create("ada", Role.VIEWER))
        assert (await read(one, bearer(token))).status == 200
        await one.app.services.keys.revoke("ada")

        async def refused():
            return (await read(two, bearer(token))).status == 401

        await eventually(refused)


async def test_wrong_credentials_are_refused(server):
    made = await server.app.services.keys.create("ada", Role.ADMIN)
    token = await token_for(server, made)
    forged = tokens.signed(tokens.unchecked_claims(token), "another signer" * 4)
    for wrong in ("", "é", "a.b.c", made.secret + "0", made.key.id, token[:-2], forged):
        reply = await read(server, bearer(wrong))
        assert (reply.status, reply.body["error"]) == (401, "INVALID_TOKEN")
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    for body in ({}, {"keyId": "bob", "keySecret": made.secret}, {"keySecret": token}):
        assert (await server.send("POST", "/token", body)).status == 401


async def test_an_expired_token_says_so(server, monkeypatch):
    monkeypatch.setattr(keys, "TOKEN_SECONDS", 0)
    token = await token_for(server, await server.app.services.keys.create("ada", Role.ADMIN))
    assert (await read(server, bearer(token))).body["error"] == "EXPIRED_TOKEN"


async def test_the_database_holds_nothing_that_logs_in(sqlite_db):
    async with Server(sqlite_db) as server:
        made = await server.app.services.keys.create("ada", Role.ADMIN)
        proof = tokens.unchecked_claims(await token_for(server, made)).proof
    stored = b"".join(file.read_bytes() for file in sqlite_db.parent.iterdir())
    assert made.key.id.encode() in stored
    assert made.secret[-64:].encode() not in stored
    assert proof.encode() not in stored


async def test_a_name_belongs_to_one_live_key(server):
    service = server.app.services.keys
    await service.create("ada", Role.VIEWER)
    with pytest.raises(ConflictError, match="already a key named ada"):
        await service.create("ada", Role.ADMIN)
    with pytest.raises(InvalidError, match="A key's name"):
        await service.create("a b", Role.ADMIN)
    await service.revoke("ada")
    with pytest.raises(NotFoundError):
        await service.revoke("ada")
    await service.create("ada", Role.ADMIN)
    assert [key.role for key in await service.list() if not key.revoked] == [Role.ADMIN]


async def test_an_answer_records_the_name_of_its_key(server):
    run = await server.start([{"name": "ask", "taskReferenceName": "ask", "type": "HUMAN"}])
    item = f"/inbox/{(await server.task(run, 'ask'))['taskId']}"
    headers = bearer((await server.app.services.keys.create("ada", Role.APPROVER)).secret)
    await server.post(f"{item}/answer", {"response": {"ok": True}}, headers=headers)
    assert (await server.call("GET", item, headers=headers))["answeredBy"] == "ada"


async def test_an_open_server_answers_only_to_its_own_names(db):
    async with Server(db, {"TENUTO_PUBLIC_URL": "https://agents.example"}) as server:
        for own in ("localhost:1", "[::1]:8080", "agents.example"):
            assert (await read(server, {"Host": own})).status == 200
        for other in ("evil.example", "localhost.evil.example", "["):
            assert (await read(server, {"Host": other})).status == 403
        made = await server.app.services.keys.create("ada", Role.VIEWER)
        assert (await read(server, {"Host": "any.example"} | bearer(made.secret))).status == 200


async def test_another_site_can_link_only_to_what_changes_nothing(server):
    await server.start([task("pack")])
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert (await read(server, link)).status == 200
    assert (await read(server, {"Origin": "https://evil.example"})).status == 403
    for path in ("/tasks/poll/pack", "/scheduler/admin/pause"):
        assert (await server.send("GET", path, headers=link)).status == 403


async def test_with_no_keys_the_server_keeps_to_loopback(sqlite_db):
    async with asyncio.timeout(30):
        ended = await tenuto("serve", "--host", UNKNOWN_ADDRESS, "--port", "0", "--db", sqlite_db)
    assert "`tenuto keys create`, or pass --no-auth" in ended.stderr


async def test_a_key_allows_any_address(server):
    await server.app.services.keys.create("ada", Role.VIEWER)
    async with app.listening(server.app, UNKNOWN_ADDRESS, 0) as port:
        server.url = f"http://127.0.0.1:{port}"
        assert (await read(server)).status == 401


async def test_no_auth_allows_any_address_and_name_until_there_is_a_key(db, caplog):
    async with Server(db, no_auth=True) as server, app.listening(server.app, UNKNOWN_ADDRESS, 0):
        assert "there is no authentication" in caplog.text
        assert (await read(server, {"Host": "any.example"})).status == 200
        await server.app.services.keys.create("ada", Role.VIEWER)
        assert (await read(server)).status == 401
