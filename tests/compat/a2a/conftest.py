import json
import socket
import subprocess
from pathlib import Path

import aiohttp
import pytest

from tests.support.environments import environment
from tests.support.servers import clean_environment

PEERS = Path(__file__).parent / "peers"


class Peer:
    """The controls of a process that runs the official SDK: see peers/harness.py."""

    def __init__(self, version, url, http):
        self.version, self.url, self._http = version, url, http

    async def control(self, method, name):
        async with self._http.request(method, f"{self.url}/{name}") as response:
            return await response.json()

    async def release(self):
        await self.control("POST", "release")

    async def calls(self, *methods):
        return [call for call in await self.control("GET", "calls") if call["method"] in methods]

    async def events(self, action, url, **arguments):
        order = {"action": action, "url": url, **arguments}
        async with self._http.post(f"{self.url}/client", json=order) as response:
            async for line in response.content:
                yield json.loads(line)

    async def all(self, action, url, **arguments):
        events = [event async for event in self.events(action, url, **arguments)]
        assert not any("error" in event for event in events), events
        return events

    async def last(self, action, url, **arguments):
        return (await self.all(action, url, **arguments))[-1]

    async def error(self, action, url, **arguments):
        [event] = [event async for event in self.events(action, url, **arguments)]
        return event["error"]


@pytest.fixture(scope="session", params=["0.3", "1"])
def sdk(request):
    python = environment(f"a2a-sdk-{request.param}")
    script = PEERS / f"sdk_{request.param.replace('.', '_')}.py"
    # The peer inherits a socket that already listens, so a request waits for it to start.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        process = subprocess.Popen(
            [python, script, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            env=clean_environment(OTEL_SDK_DISABLED="true"),
        )
    with process:
        yield request.param, url
        process.kill()


@pytest.fixture
async def peer(sdk):
    async with aiohttp.ClientSession() as http:
        peer = Peer(*sdk, http)
        await peer.control("POST", "reset")
        yield peer
        await peer.release()
