import pytest
import pytest_asyncio

from tests.support.sdk import Sdk
from tests.support.servers import ServerProcess


@pytest.fixture(scope="session")
def sdk():
    with Sdk("conductor.client.orkes_clients", "conductor.client.automator.task_handler") as sdk:
        yield sdk


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(tmp_path_factory):
    """One for a whole module, so each test uses names of its own."""
    async with ServerProcess(tmp_path_factory.mktemp("sdk") / "tenuto.db") as server:
        yield server
