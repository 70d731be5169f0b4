"""Each test here runs on three hosts. On the remote two, no worker outlives its first invocation.

`server` runs the workflows and `runtime` the agents. They differ only on Conductor.
"""

import pytest

from tests.handlers.agent.workers import Relay
from tests.support.servers import Server


@pytest.fixture(
    params=[
        "embedded",
        pytest.param("remote", marks=pytest.mark.full),
        pytest.param("conductor", marks=pytest.mark.conductor),
    ]
)
def host(request):
    return request.param


@pytest.fixture
async def runtime(host, db, mock):
    settings = {"remote_tasks": ["AGENT"]} if host == "remote" else {}
    async with Server(db, mock.env, **settings) as runtime:
        yield runtime


@pytest.fixture
async def server(host, runtime, request):
    if host == "embedded":
        yield runtime
    elif host == "remote":
        async with Relay(runtime, runtime):
            yield runtime
    else:
        conductor = request.getfixturevalue("conductor")
        async with conductor.client() as server, Relay(server, runtime):
            yield server
