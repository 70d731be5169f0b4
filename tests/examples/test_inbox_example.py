import sys

import pytest

from tests.support.commands import EXAMPLES, execute
from tests.support.servers import ServerProcess


@pytest.mark.full
async def test_half_of_the_refund_is_paid(db):
    flags = ["--workers", str(EXAMPLES / "human_in_the_loop" / "shop.py")]
    async with ServerProcess(db, flags=flags) as server:
        done = await execute(sys.executable, EXAMPLES / "inbox" / "review.py", f"{server.url}/api")
    assert done.stdout == "Refunded 20.00 euros for order A-1042\n", done.stderr
