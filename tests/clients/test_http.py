import gzip

import pytest
from aiohttp import web

from tenuto.clients.http import TooLargeError, open_session, read_capped
from tests.support.mock import Mock


async def test_a_session_keeps_no_cookies_and_ignores_proxy_settings(monkeypatch):
    async with Mock() as mock, Mock() as proxy, open_session() as session:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        mock.tools["login"] = lambda _: web.Response(headers={"Set-Cookie": "user=ann"})
        for _ in range(2):  # by name, since aiohttp's usual jar ignores addresses too
            await session.get(mock.url.replace("127.0.0.1", "localhost") + "/tool/login")
    assert ["Cookie" in call["headers"] for call in mock.tool_calls] == [False, False]
    assert proxy.tool_calls == []


@pytest.mark.parametrize("compressed", [False, True])
async def test_a_body_is_read_up_to_the_limit_and_no_further(compressed):
    body = b"x" * 1000
    sent = {"body": gzip.compress(body), "headers": {"Content-Encoding": "gzip"}}
    async with Mock() as mock, open_session() as session:
        mock.tools["big"] = lambda _: web.Response(**(sent if compressed else {"body": body}))
        async with session.get(f"{mock.url}/tool/big") as response:
            assert await read_capped(response, 1000) == body
        async with session.get(f"{mock.url}/tool/big") as response:
            with pytest.raises(TooLargeError, match=r"1000 bytes.*999 bytes") as caught:
                await read_capped(response, 999)
    assert (caught.value.size, caught.value.limit) == (1000, 999)
