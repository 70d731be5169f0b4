"""The proxy is on loopback and forwards only to the test's own server. No name is looked up."""

import asyncio
import socket
import ssl
from base64 import b64encode
from contextlib import suppress
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from tenuto import Tenuto
from tenuto.clients import guard
from tenuto.clients.guard import EgressRefusedError
from tenuto.clients.http import describe_failure, never_connected, open_session
from tenuto.clients.otlp import Collector
from tenuto.clients.proxies import Proxies
from tenuto.clients.rest import Rest
from tenuto.model.errors import UnavailableError
from tests.support.api import agent_task
from tests.support.certificates import self_signed

LOGIN = "Proxy-Authorization: Basic " + b64encode(b"ann:p@ss").decode()


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        ("https://a.test", "", True),
        ("http://localhost:1", "", False),
        ("http://app.localhost.", "", False),
        ("http://127.0.0.2", "", False),
        ("http://[::1]", "", False),
        ("http://0.0.0.0", "", False),
        ("https://a.test", "b.test, *", False),
        ("https://x.a.test", "b.test, A.test", False),
        ("https://x.a.test", "*.a.test", False),
        ("https://a.test", ".a.test", False),
        ("https://xa.test", "a.test", True),
        ("https://a.test", "a.test:443", False),
        ("https://a.test", "a.test:80", True),
        ("http://10.1.2.3", "a.test,10.0.0.0/8", False),
        ("http://10.1.2.3", "2.3,10.2.0.0/16,fd00::/8", True),
        ("http://[fd00::1]", "fd00::/8", False),
        ("http://[fd00::1]:81", "[fd00::1]:81", False),
    ],
)
def test_what_goes_to_the_proxy(url, no_proxy, proxied):
    chosen = Proxies({"all": "proxy:3128", "no": no_proxy}).for_url(URL(url))
    assert chosen == (URL("http://proxy:3128") if proxied else None)


def test_each_scheme_has_its_proxy_and_an_unusable_one_is_named():
    proxies = Proxies({"https": "http://one", "all": "socks5://ann:secret@two"})
    assert proxies.for_url(URL("https://a.test")) == URL("http://one")
    with pytest.raises(ValueError, match=r"^ALL_PROXY must be the URL of an http or https proxy$"):
        proxies.for_url(URL("http://a.test"))


@pytest.fixture
async def proxy(monkeypatch, mock):
    state = SimpleNamespace(heads=[], refusal=None, port=URL(mock.url).port, names={})

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        state.heads.append(head.decode())
        if state.refusal:
            writer.write(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n" % state.refusal)
            writer.close()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", state.port)
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(head)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async def resolve(_, host, port=0, family=0):
        if host not in state.names:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        rest = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [{"host": address, **rest} for address in state.names[host]]

    monkeypatch.setattr(aiohttp.DefaultResolver, "resolve", resolve)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        state.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://ann:p%40ss@{state.address}")
        monkeypatch.setenv("no_proxy", "")
        yield state


async def test_a_model_and_a_task_are_reached_through_the_proxy(proxy, mock, monkeypatch):
    for name, value in mock.env.items():
        monkeypatch.setenv(name, value.replace(mock.url, "http://model.test"))
    mock.script("Done")
    mock.tools["a"] = lambda _: web.json_response({})
    request = {"uri": "http://shop.test/tool/a", "method": "GET"}
    get = {"name": "get", "taskReferenceName": "get", "type": "HTTP", "inputParameters": request}
    ask = agent_task(agentType="conductor", name="a", prompt="Go")
    async with Tenuto() as tenuto:
        await tenuto.deploy({"name": "a", "model": "openai/mock"})
        ran = await tenuto.run({"name": "ask", "tasks": [get, ask]})
    assert (ran["status"], ran["output"]["text"]) == ("COMPLETED", "Done")
    assert [URL(head.split()[1]).host for head in proxy.heads] == ["shop.test", "model.test"]


async def test_https_is_tunnelled_and_only_the_proxy_sees_its_login(proxy, tmp_path):
    certificate, key = self_signed(tmp_path, "shop.test")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    async def echo(request):
        return web.json_response([name for name in request.headers if "Authorization" in name])

    runner = web.ServerRunner(web.Server(echo))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    proxy.port = runner.addresses[0][1]
    trust = ssl.create_default_context(cafile=certificate)
    async with open_session() as session:
        for _ in range(2):
            assert await (await session.get("https://shop.test", ssl=trust)).json() == []
    await runner.cleanup()
    [head] = proxy.heads
    assert head.startswith("CONNECT shop.test:443 ")
    assert LOGIN in head


async def test_a_redirect_to_loopback_goes_direct_without_the_login(proxy, mock):
    proxy.names["me.test"] = ["127.0.0.1"]
    here = mock.url.replace("127.0.0.1", "me.test")
    mock.tools["a"] = lambda _: web.Response(status=302, headers={"Location": f"{here}/tool/b"})
    mock.tools["b"] = lambda _: web.Response(status=302, headers={"Location": f"{mock.url}/tool/c"})
    mock.tools["c"] = lambda _: web.Response()
    async with open_session() as session:
        await session.get("http://shop.test/tool/a")
    [head] = proxy.heads
    assert LOGIN in head
    assert ["Proxy-Authorization" in c["headers"] for c in mock.tool_calls[1:]] == [False, False]


async def test_the_guard_judges_the_target_and_not_the_proxy(proxy, mock, monkeypatch):
    monkeypatch.setattr(guard, "is_loopback", lambda _: False)
    monkeypatch.setattr(guard, "_is_public", lambda ip: str(ip) == "127.0.0.2")
    proxy.names = {"public.test": ["127.0.0.2"], "mixed.test": ["127.0.0.2", "127.0.0.1"]}
    mock.tools["a"] = lambda _: web.Response()
    async with open_session(public_only=True) as session:
        assert (await session.get("http://public.test/tool/a")).status == 200
        for host in ("mixed.test", proxy.address):
            with pytest.raises(EgressRefusedError, match="private addresses"):
                await session.get(f"http://{host}/tool/a")
        with pytest.raises(aiohttp.ClientConnectorError, match="needs the name to resolve"):
            await session.get("http://unknown.test/tool/a")
    assert len(proxy.heads) == len(mock.tool_calls) == 1


async def test_a_proxys_refusal_is_final_and_its_outage_is_not(proxy):
    async with open_session() as session:
        proxy.refusal = 407
        with pytest.raises(EgressRefusedError, match=r"shop\.test: the proxy answered 407$"):
            await session.get("https://shop.test")
        with pytest.raises(UnavailableError, match="407"):  # a worker must keep its results
            await Rest(session, "https://shop.test/api", None).call("GET", "health")
        proxy.refusal = 503
        with pytest.raises(aiohttp.ClientError) as raised:
            await session.get("https://shop.test")
    assert never_connected(raised.value)
    assert "the proxy answered 503" in describe_failure(raised.value)


@pytest.mark.full
async def test_spans_for_a_collector_on_loopback_go_direct(proxy, mock):
    mock.tools["a"] = lambda _: web.Response()
    collector = Collector(f"{mock.url}/tool/a?rest=")
    await asyncio.to_thread(collector._batches.span_exporter.export, [])
    await collector.aclose()
    assert (proxy.heads, len(mock.tool_calls)) == ([], 1)
