import os

import pytest

from tests.support.mock import Mock
from tests.support.postgres import Cluster
from tests.support.servers import Server

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # boto3 would ask an address off this machine


def pytest_configure():
    """Installing packages may need the machine's proxy. No test's own address may go there."""
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if given != "*":
        ours = "127.0.0.1,localhost,.invalid,.test,.example"
        os.environ.update(
            dict.fromkeys(["no_proxy", "NO_PROXY"], f"{given},{ours}" if given else ours)
        )


@pytest.fixture
async def mock():
    async with Mock() as mock:
        yield mock


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def sqlite_db(tmp_path):
    return tmp_path / "tenuto.db"


@pytest.fixture
def postgres_db(cluster):
    return cluster.fresh_database()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def any_db(request):
    return request.getfixturevalue(f"{request.param}_db")


@pytest.fixture
def db(request):
    """SQLite, unless TEST_DB=postgres asks to try a suite on the other database."""
    return request.getfixturevalue(f"{os.environ.get('TEST_DB', 'sqlite')}_db")


@pytest.fixture
async def server(db, mock):
    async with Server(db, mock.env) as server:
        yield server
