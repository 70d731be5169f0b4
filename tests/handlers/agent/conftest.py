import pytest

from tests.support.conductor import LEAVES_AGENT_TASKS, Conductor


@pytest.fixture(scope="session")
def conductor():
    with Conductor(*LEAVES_AGENT_TASKS) as conductor:
        yield conductor
