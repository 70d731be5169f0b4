"""The unmodified conductor-python. The checks are in programs/, which run beside the SDK."""

import pytest

from tests.support.sdk import ProgramError, checks

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="module")]

PROGRAMS = "tests.compat.sdk.programs"
CHECKS = [
    (program, check)
    for program in ("metadata", "workflows", "tasks", "schedules", "workers")
    for check in checks(f"{PROGRAMS}.{program}")
]


@pytest.mark.parametrize(("program", "check"), CHECKS)
async def test_the_sdk_works_unchanged(sdk, server, program, check):
    await sdk.run(f"{PROGRAMS}.{program}", check, server)


async def test_a_failure_beside_the_sdk_reaches_the_test(sdk, server):
    with pytest.raises(ProgramError, match="expected 1, got 2"):
        await sdk.run(f"{PROGRAMS}.common", "same", server, actual=2, expected=1)
