"""Reading and answering the inbox, and a receiver for its webhook."""

import base64
import hashlib
import hmac
import json

from aiohttp import web

from tests.support.api import eventually

KEY = b"a key of thirty-two bytes, or so"


async def pauses_of(server, id):
    return (await server.get("/inbox", executionId=id))["pauses"]


async def next_pause(server, id):
    return (await eventually(lambda: pauses_of(server, id)))[0]


async def answer(server, pause, **body):
    return await server.send("POST", f"/inbox/{pause['id']}/answer", body)


def due(tool, seconds=1, **default):
    return tool | {"pauseDeadline": {"seconds": seconds, **default}}


class Receiver:
    """Checks each signature. It gives `replies` in turn, and then takes every message."""

    def __init__(self, mock, *replies):
        self.messages, self._replies = [], list(replies)
        mock.tools["hook"] = self._receive
        self.env = mock.env | {
            "TENUTO_WEBHOOK_URL": f"{mock.url}/tool/hook",
            "TENUTO_WEBHOOK_SECRET": f"whsec_{base64.b64encode(KEY).decode()}",
        }

    async def _receive(self, request):
        headers, body = request.headers, await request.text()
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{body}"
        signature = base64.b64encode(hmac.new(KEY, signed.encode(), hashlib.sha256).digest())
        assert headers["webhook-signature"] == f"v1,{signature.decode()}"
        self.messages.append((headers["webhook-id"], json.loads(body)))
        reply = self._replies.pop(0) if self._replies else 204
        if callable(reply):
            return await reply(request)
        return web.Response(status=reply, headers={"Location": "/tool/elsewhere"})

    async def heard(self, count):
        await eventually(lambda: len(self.messages) >= count)
        return self.messages
