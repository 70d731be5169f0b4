"""The support desk, run as its reader would run it."""

import sys

import pytest

from tests.support.commands import EXAMPLES, execute
from tests.support.mock import calls
from tests.support.servers import clean_environment

DESK = [sys.executable, EXAMPLES / "support_desk" / "desk.py"]


async def test_it_asks_before_a_restart_pays_after_it_and_remembers():
    done = await execute(*DESK, env=clean_environment())
    assert done.code == 0, done.stderr
    first, approved, next_day = done.stdout.split("\n-- ")
    assert "refunds: Approve issue_refund(" in first and "Refunded" not in first
    assert "Refunded 40 euros for order A-1042" in approved
    assert "Refunded 40 euros for order A-1042" in next_day


@pytest.mark.full
async def test_a_real_model_is_sent_yesterdays_conversation(mock):
    mock.script(
        calls(("desk_transfer_to_refunds", {})),
        calls(("issue_refund", {"order_id": "A-1042"})),
        "Your money is on its way.",
        "We refunded it yesterday.",
    )
    done = await execute(*DESK, "openai/any", env=clean_environment(**mock.env))
    assert done.stdout.endswith("desk: We refunded it yesterday.\n"), done.stderr
    _, claim, answer, question = (message["content"] for message in mock.requests[-1]["messages"])
    assert claim.startswith("My teapot")
    assert (answer, question) == ("Your money is on its way.", "What became of my order?")
