"""The same workflows on Tenuto alone, and beside the real Conductor server."""

import asyncio
from contextlib import ExitStack
from fnmatch import fnmatchcase

import pytest

from tests.compat.workflows import control_cases, data_cases, flow_cases, fork_and_loop_cases
from tests.compat.workflows.comparison import differences, reasons
from tests.compat.workflows.driver import play_all
from tests.compat.workflows.peers import furnish
from tests.support.api import Api
from tests.support.conductor import Conductor
from tests.support.mock import Mock
from tests.support.servers import Server

CASES = [*flow_cases.CASES, *fork_and_loop_cases.CASES, *data_cases.CASES, *control_cases.CASES]
ENV = {"CONDUCTOR_ENV_REGION": "north", "CONDUCTOR_SECRET_TOKEN": "sesame"}
MESSAGES_ON = "--conductor.workflow-message-queue.enabled=true"

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


async def play_on_tenuto(cases, db):
    async with Mock() as mock, Server(db, mock.env | ENV) as server:
        furnish(mock)
        return await play_all(server, cases, peer=mock.url, provider="openai")


async def play_on_conductor(cases):
    async with Mock() as mock:
        furnish(mock)
        with ExitStack() as stack:
            conductor = Conductor(MESSAGES_ON, model_url=mock.url, env=ENV)
            await asyncio.to_thread(stack.enter_context, conductor)
            api = Api(conductor.url)
            async with api.http:
                return await play_all(api, cases, peer=mock.url, provider="litellm")


@pytest.fixture(scope="module")
def chosen(request):
    """The cases are played together, so leave out those that `-k` has."""
    tests = [test for test in request.session.items if test.path == request.path]
    names = {test.callspec.id for test in tests if "case" in test.fixturenames}
    return [case for case in CASES if case.name in names]


@pytest.fixture(scope="module")
def on_tenuto(chosen, tmp_path_factory):
    return asyncio.run(play_on_tenuto(chosen, tmp_path_factory.mktemp("cases") / "tenuto.db"))


@pytest.fixture(scope="module")
def on_conductor(chosen):
    return asyncio.run(play_on_conductor(chosen))


def outcome(case, outcomes):
    if isinstance(outcomes[case.name], BaseException):
        raise outcomes[case.name]
    return outcomes[case.name]


@each_case
def test_ends_as_stated(case, on_tenuto):
    ended = outcome(case, on_tenuto)
    assert (ended["status"], ended["output"]) == (case.status, case.output)


@pytest.mark.conductor
@each_case
def test_differs_from_conductor_only_as_stated(case, on_tenuto, on_conductor):
    found = differences(outcome(case, on_tenuto), outcome(case, on_conductor))
    unexplained = dict(found)
    for row, patterns in case.differs.items():
        for pattern in patterns.split():
            explained = [path for path in found if fnmatchcase(path, pattern)]
            assert explained, f"{pattern} no longer differs: {row}"
            unexplained = {
                path: pair for path, pair in unexplained.items() if path not in explained
            }
    assert unexplained == {}, "Each pair is Tenuto's value, then Conductor's"


def test_the_manual_gives_a_reason_for_exactly_the_stated_differences():
    assert {row for case in CASES for row in case.differs} == set(reasons())


def test_no_case_hides_another():
    names = [case.name for case in CASES] + [each["name"] for case in CASES for each in case.needs]
    assert len(names) == len(set(names))
