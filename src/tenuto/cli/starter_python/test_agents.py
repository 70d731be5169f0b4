import asyncio

from agents import Answer, refund, support

import tenuto
from tenuto.testing import Script, call


def test_a_refund_waits_for_approval() -> None:
    model = Script(call(refund, order="A-1042", amount=40), Answer(text="Done", refunded=True))

    async def scenario() -> None:
        async with tenuto.Tenuto(agents=[support]) as t:
            run = await t.start(support.replace(model=model), "Refund A-1042")
            pause = await run.next_pause()
            assert pause is not None
            assert [each.name for each in pause.calls] == ["refund"]
            await pause.approve()
            assert (await run.result()).refunded

    asyncio.run(scenario())
