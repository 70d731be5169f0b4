"""Reading a request's body within the limit. aiohttp counts one that is chunked or compressed."""

from aiohttp import web


def check_length(request: web.Request) -> None:
    """Refuse a body that says it is too long, without waiting for it."""
    if (request.content_length or 0) > request.client_max_size:
        raise web.HTTPRequestEntityTooLarge(request.client_max_size)


async def read_body(request: web.Request) -> bytes:
    check_length(request)
    return await request.read()
