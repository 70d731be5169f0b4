import sys

import pytest

from tests.support.commands import EXAMPLES, execute
from tests.support.servers import clean_environment


@pytest.mark.full
async def test_the_refund_is_announced_and_then_rejected():
    done = await execute(sys.executable, EXAMPLES / "unanswered/refund.py", env=clean_environment())
    assert done.code == 0, done.stderr
    assert "Please approve issue_refund" in done.stdout
    assert "Nobody answered in time" in done.stdout
