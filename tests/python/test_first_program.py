"""A first program, with every name that it needs. test_types.py checks its types too."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, assert_type

import pytest
from pydantic import BaseModel, Field

import tenuto
from tenuto.testing import Script, call


class Order(BaseModel):
    customer: int
    id: str


class Shop:
    def find(self, customer: int, order: str) -> Order:
        return Order(customer=customer, id=order)


shop = Shop()


class Answer(BaseModel):
    text: str
    refunded: bool


def look_up(order: str, context: tenuto.Context) -> Order:
    """Find one of this customer's orders."""
    return shop.find(context.state["customer"], order)


@tenuto.tool(approval=True)
async def refund(order: str, amount: Annotated[Decimal, Field(gt=0)]) -> str:
    """Pay money back."""
    return f"Paid {amount}"


async def test_it_runs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    done = Answer(text="Done", refunded=True)
    model = Script(call(look_up, order="A-1042"), call(refund, order="A-1042", amount=40), done)
    support = tenuto.Agent(
        "support", model=model, instructions="…", tools=[look_up, refund], output=Answer
    )
    asked: list[object] = []

    async with tenuto.Tenuto("shop.db", agents=[support]) as t:
        run = await t.start(support, "Refund A-1042", session="s-1", state={"customer": 7})
        while pause := await run.next_pause():
            asked += [(each.name, each.args) for each in pause.calls]
            await pause.approve()
        assert assert_type(await run.result(), Answer) == done

        # `run` would wait for a person if this script asked for the refund too.
        answer = await t.run(support.replace(model=Script(done)), "Where is A-1042?")
        assert assert_type(answer, Answer) == done
        run = await t.attach(support, run.id)
        events = [event async for event in run.events()]

    assert asked == [("refund", {"order": "A-1042", "amount": 40})]
    results = [event.result for event in events if isinstance(event, tenuto.ToolReturned)]
    assert results == [{"customer": 7, "id": "A-1042"}, "Paid 40"]
