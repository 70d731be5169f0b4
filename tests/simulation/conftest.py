import os

import pytest

from tenuto.engine import watching
from tests.simulation.simulation import Simulation
from tests.support.refunds import WORKFLOW

SEEDS = round(10 * float(os.environ.get("TRIAL_SCALE", "0.1")))


@pytest.fixture(params=[1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, SEEDS + 1))])
def seed(request):
    return request.param


@pytest.fixture
def simulate(any_db, mock, seed):
    return lambda weather, **settings: Simulation(seed).running(
        any_db, mock.env, weather, **settings
    )


@pytest.fixture(autouse=True)
def light_sleepers(monkeypatch):
    """So that tasks fall asleep and are woken in every weather."""
    monkeypatch.setattr(watching, "PARK_AFTER_SECONDS", 0.01)


@pytest.fixture(autouse=True)
def impatient_refunds(monkeypatch):
    """A lost wake costs a poll interval, and a failed start costs a retry's delay."""
    for task in WORKFLOW["tasks"][::2]:
        monkeypatch.setitem(task["inputParameters"], "pollIntervalSeconds", 1)
        policy = {"name": task["name"], "retryCount": 20, "retryDelaySeconds": 0}
        monkeypatch.setitem(task, "taskDefinition", policy)
