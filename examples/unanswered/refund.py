"""A refund needs approval. The webhook says so, nobody answers, and after 2 s it is rejected."""

import asyncio
import hmac
import json
import os
import secrets
from base64 import b64encode
from pathlib import Path

from aiohttp import web

from tenuto import AgentStartRequest, Tenuto

KEY = secrets.token_bytes(32)
SUPPORT = Path(__file__).parents[1] / "human_in_the_loop" / "support.json"


async def receive(request: web.BaseRequest) -> web.Response:
    """A receiver that others can reach should also refuse an old `webhook-timestamp`."""
    headers, body = request.headers, await request.text()
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{body}"
    expected = b"v1," + b64encode(hmac.digest(KEY, signed.encode(), "sha256"))
    if not hmac.compare_digest(headers["webhook-signature"].encode(), expected):
        return web.Response(status=401)
    for call in json.loads(body)["data"]["calls"]:
        print("Please approve", call["name"], call["args"])
    return web.Response(status=204)


async def main() -> None:
    receiver = web.ServerRunner(web.Server(receive))
    await receiver.setup()
    await web.TCPSite(receiver, "127.0.0.1", 0).start()
    os.environ["TENUTO_WEBHOOK_URL"] = f"http://127.0.0.1:{receiver.addresses[0][1]}"
    os.environ["TENUTO_WEBHOOK_SECRET"] = b64encode(KEY).decode()

    agent = json.loads(SUPPORT.read_text())["agentConfig"]
    agent["tools"][0]["pauseDeadline"] = {"seconds": 2, "default": False}
    async with Tenuto() as tenuto:
        request = AgentStartRequest(agent_config=agent, prompt="My teapot is broken")
        run = (await tenuto.agents.start(request)).execution_id
        print((await tenuto.wait(run))["output"]["result"])
    await receiver.cleanup()


asyncio.run(main())
