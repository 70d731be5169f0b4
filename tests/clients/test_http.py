import gzip

import pytest
from aiohttp import ClientError, web

from tenuto.clients.http import TooLargeError, describe_failure, open_session, read_capped
from tests.support.mock import Mock


async def test_a_session_keeps_no_cookies():
    async with Mock() as mock, open_session() as session:
        mock.tools["login"] = lambda _: web.Response(headers={"Set-Cookie": "user=ann"})
        for _ in range(2):  # by name, since aiohttp's usual jar ignores addresses too
            await session.get(mock.url.replace("127.0.0.1", "localhost") + "/tool/login")
    assert ["Cookie" in call["headers"] for call in mock.tool_calls] == [False, False]


async def test_large_headers_are_read_up_to_a_limit_that_is_named():
    async with Mock() as mock, open_session() as session:

        async def get(count, size):
            headers = {f"X-{n}": "x" * size for n in range(count)}
            mock.tools["a"] = lambda _: web.Response(headers=headers)
            try:
                async with session.get(f"{mock.url}/tool/a") as response:
                    return len(response.headers[f"X-{count - 1}"])
            except ClientError as error:
                return describe_failure(error)

        assert [await get(1, 9000), await get(2, 60_000), await get(200, 1)] == [9000, 60_000, 1]
        assert "limit of 65536 bytes" in await get(1, 70_000)
        assert "more than 256 headers" in await get(300, 1)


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
