import pytest

from tests.support.mock import Mock
from tests.support.servers import Server


@pytest.fixture
async def mock():
    async with Mock() as mock:
        yield mock


@pytest.fixture
def db(tmp_path):
    return tmp_path / "tenuto.db"


@pytest.fixture
async def server(db, mock):
    async with Server(db, mock.env) as server:
        yield server
