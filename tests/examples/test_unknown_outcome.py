import sys

from tests.support.commands import EXAMPLES, execute
from tests.support.servers import clean_environment


async def test_the_till_asks_and_charges_once():
    till = EXAMPLES / "unknown_outcome" / "till.py"
    done = await execute(sys.executable, till, env=clean_environment())
    assert done.code == 0, done.stderr
    assert "Did charge({}) happen?" in done.stdout and "charge: Receipt 7" in done.stdout
    assert done.stdout.endswith("Charges in the ledger: 1\n")
