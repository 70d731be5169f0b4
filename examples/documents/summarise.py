"""Summarise 200 documents, 8 at a time. Usage: summarise.py [MODEL FALLBACK]"""

import asyncio
import sys

import tenuto

first, fallback = sys.argv[1:] or ["scripted/demo", "scripted/spare"]
reader = tenuto.Agent(
    "reader",
    model=[tenuto.Model(first, concurrency=8), tenuto.Model(fallback, concurrency=8)],
    instructions="Summarise the document in one sentence.",
)


def fetch(number: int) -> str:
    return f"Document {number} is about tea."


@tenuto.workflow
async def summarise(flow: tenuto.Flow, count: int) -> list[str]:
    async def one(number: int) -> str:
        return await flow.agent(reader, await flow.step(fetch, number))

    return await asyncio.gather(*(one(number) for number in range(count)))


async def main() -> None:
    async with tenuto.Tenuto("documents.db", workflows=[summarise]) as t:
        # With the key, running this again after a crash carries the same run on.
        summaries = await t.run(summarise, 200, idempotency_key="documents")
        print(*summaries, sep="\n")


asyncio.run(main())
