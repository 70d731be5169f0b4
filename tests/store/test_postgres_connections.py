"""URLs as hosts hand them out, and a pooler between the nodes and the database."""

import socket
from contextlib import closing

import pytest

from tenuto import app
from tenuto.model.errors import InvalidError
from tenuto.store.postgres.pool import Pool
from tenuto.store.postgres.url import target_of
from tests.support.api import eventually
from tests.support.faults import opened
from tests.support.pgbouncer import pgbouncer
from tests.support.servers import Server

SHOW = """SELECT current_setting('jit'), current_setting('idle_in_transaction_session_timeout'),
    current_setting('application_name')"""


@pytest.mark.parametrize(
    "query",
    [
        "connect_timeout=soon",
        "keepalives_idle=-1",
        "channel_binding=yes",
        "channel_binding=require&sslmode=disable",
        "gssencmode=require",
        "require_auth=scram-sha-256",
    ],
)
def test_a_setting_that_cannot_be_met_is_refused_by_name(query):
    with pytest.raises(InvalidError, match=query.partition("=")[0]):
        target_of(f"postgresql://db/tenuto?{query}")


@pytest.mark.parametrize(("query", "seconds"), [("", 5), ("?connect_timeout=15", 15)])
def test_connect_timeout(query, seconds):
    assert target_of(f"postgresql://db/tenuto{query}").connect_seconds == seconds


@pytest.mark.full
async def test_a_urls_settings_take_effect(postgres_db):
    query = (
        "connect_timeout=0&keepalives=1&keepalives_idle=30&keepalives_interval=7&keepalives_count=4"
        "&channel_binding=prefer&gssencmode=disable&application_name=shop&options=-c%20jit%3Don"
    )
    with closing(Pool(f"{postgres_db}?{query}")) as pool:
        async with pool.connection() as db:
            assert tuple(await db.fetchrow(SHOW)) == ("on", "5s", "shop")
            option = db._transport.get_extra_info("socket").getsockopt
            assert option(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert option(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 7
            assert option(socket.IPPROTO_TCP, socket.TCP_KEEPCNT) == 4


@pytest.mark.full
async def test_required_channel_binding_takes_only_a_verified_server(
    cluster, postgres_db, monkeypatch
):
    query = "?sslmode=require&channel_binding=require"
    async with pgbouncer(cluster, postgres_db) as (url, certificate):
        with pytest.raises(InvalidError, match=r"channel_binding=require.*sslrootcert"):
            await app.open_store(url + query)
        await (await app.open_store(f"{url}{query}&sslrootcert={certificate}")).close()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        for each in (query, "?sslrootcert=system"):
            await (await app.open_store(url + each)).close()
    with pytest.raises(InvalidError, match="rejected SSL"):
        await app.open_store(f"{postgres_db}?channel_binding=require")


@pytest.mark.full
async def test_nodes_work_through_pgbouncer(cluster, postgres_db, mock):
    async with pgbouncer(cluster, postgres_db) as (url, _):
        with closing(Pool(url)) as pool:
            assert tuple((await pool.rows(SHOW))[0]) == ("off", "5s", "tenuto")
        async with opened(url) as first, opened(url) as second:
            heard = []
            first.peers.listen(heard.extend)
            await first.peers.tell(["its own"])
            await second.peers.tell(["another's"])
            await eventually(lambda: "another's" in heard)
            assert heard == ["another's"]
        async with Server(url, mock.env) as one, Server(url, mock.env) as other:
            for _ in range(2):  # the second time, on server connections that were used before
                task = {"name": "a", "taskReferenceName": "a", "type": "NOOP"}
                id = await one.start([task])
                await other.workflow(id, lambda run: run["status"] == "COMPLETED")
                await one.restart()
