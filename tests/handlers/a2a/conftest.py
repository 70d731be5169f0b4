import pytest

from tests.handlers.a2a.peers import MockPeer


@pytest.fixture
def version():
    return "0.3"


@pytest.fixture
async def peer(version):
    async with MockPeer(version) as peer:
        yield peer
