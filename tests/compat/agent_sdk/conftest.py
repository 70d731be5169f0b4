"""One server process, one scripted model and one import of the SDK, for all of these tests.

A test file sets `pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]`, and
gives its agents and tools names of their own.
"""

import pytest
import pytest_asyncio

from tests.support.mock import Mock
from tests.support.sdk import Sdk
from tests.support.servers import ServerProcess


@pytest.fixture(scope="session")
def sdk():
    with Sdk("conductor.ai.agents", "conductor.ai.agents.runtime.runtime") as sdk:
        yield sdk


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def provider():
    async with Mock() as provider:
        yield provider


@pytest.fixture
def mock(provider):
    """The model, with nothing left of an earlier test."""
    provider.reset()
    yield provider
    refused, provider.violations = provider.violations, []
    assert not refused


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def server(tmp_path_factory, provider):
    db = tmp_path_factory.mktemp("agent_sdk") / "tenuto.db"
    async with ServerProcess(db, provider.env) as server:
        yield server


@pytest.fixture
def program(sdk, server):
    """`await program("runs.weather", city="Oslo")` calls `weather` of programs/runs.py."""

    def run(name, /, **arguments):
        module, function = name.split(".")
        return sdk.run(f"tests.compat.agent_sdk.programs.{module}", function, server, **arguments)

    return run
