"""A user's support app. As a program, it starts a refund and stays until it is killed."""

import asyncio
import os
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

import tenuto
from tenuto.testing import Script, call


class Order(BaseModel):
    id: str
    customer: int


class Answer(BaseModel):
    text: str
    refunded: bool


def look_up(order: str, context: tenuto.Context) -> Order:
    """Find one of this customer's orders."""
    return Order(id=order, customer=context.state["customer"])


@tenuto.tool(approval=True)
async def refund(
    order: str, amount: Annotated[Decimal, Field(gt=0)], context: tenuto.Context
) -> str:
    """Pay money back."""
    if ledger := context.state.get("ledger"):
        with Path(ledger).open("a") as file:
            print(context.idempotency_key, file=file)
    if os.environ.get("STALL"):
        await asyncio.Event().wait()
    return f"Paid {amount} for {order}"


DONE = Answer(text="Done", refunded=True)
model = Script(call(look_up, order="A-1042"), call(refund, order="A-1042", amount=40), DONE)
support = tenuto.Agent("support", model=model, tools=[look_up, refund], output=Answer)


async def main(where, ledger, until):
    async with tenuto.Tenuto(where, agents=[support]) as t:
        run = await t.start(support, "Refund A-1042", state={"customer": 7, "ledger": ledger})
        pause = await run.next_pause()
        if until == "tool":
            await pause.approve()
        print(run.id, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
