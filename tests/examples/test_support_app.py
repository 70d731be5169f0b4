import sys

import pytest

from tests.support.commands import EXAMPLES, execute
from tests.support.servers import clean_environment


@pytest.mark.full
async def test_its_own_tests_pass():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = await execute(*command, cwd=EXAMPLES / "support_app", env=clean_environment())
    assert done.code == 0, done.stdout + done.stderr
