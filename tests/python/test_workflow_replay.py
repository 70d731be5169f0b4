"""Ways in which a replay or a retry could differ from the first run."""

import asyncio
import threading
from functools import partial

import pytest

import tenuto
from tests.support.api import by_ref, eventually


async def test_changing_a_result_or_an_input_leaves_the_record_as_it_was():
    @tenuto.workflow
    async def grow(flow, given):
        found = await flow.step(lambda: {"items": [1]})
        found["items"].append(2)
        given["items"].append(2)
        await flow.sleep(0.01)
        await flow.sleep(0.01)
        return [found, given]

    async with tenuto.Tenuto() as t:
        assert await t.run(grow, {"items": [1]}) == [{"items": [1, 2]}] * 2


@pytest.mark.parametrize(
    "bind",
    [
        lambda url: partial(str.upper, url),
        lambda url: partial(dict, urls=[url]),
        lambda url: lambda: url.upper(),
        lambda url: lambda given=url: given.upper(),
        lambda url: url.upper,
    ],
)
async def test_a_value_that_is_bound_into_a_step_is_compared_but_not_stored(bind):
    url = "first-url"

    @tenuto.workflow
    async def bound(flow):
        return [await flow.step(bind(url)), await flow.ask("And?")]

    async with tenuto.Tenuto() as t:
        run = await t.start(bound)
        pause = await run.next_pause()
        url = "second-url"
        await pause.answer("!")
        with pytest.raises(tenuto.RunFailedError, match="does not match") as failure:
            await run.result()
        assert "-url" not in str(failure.value)
        url = "first-url"
        await run.retry()
        assert (await run.result())[1] == "!"


async def test_an_inner_function_is_compared_by_what_it_reads_not_by_what_it_assigns():
    urls = ["a", "b"]

    @tenuto.workflow
    async def inner(flow):
        tries = 0
        for url in urls:

            def fetch():
                nonlocal tries
                tries += 1
                return url  # noqa: B023

            await flow.step(fetch)
        return await flow.ask("And?")

    async with tenuto.Tenuto() as t:
        run = await t.start(inner)
        pause = await run.next_pause()
        urls.reverse()  # as a set's order may be in the next process
        await pause.answer("!")
        with pytest.raises(tenuto.RunFailedError, match="does not match"):
            await run.result()
        urls.reverse()
        await run.retry()
        assert await run.result() == "!"


async def test_a_step_cannot_draw_the_numbers_that_a_replay_would_draw_again():
    @tenuto.workflow
    async def draw(flow):
        return await flow.step(lambda: str(flow.uuid()))

    async with tenuto.Tenuto() as t:
        with pytest.raises(tenuto.RunFailedError, match="not in a step"):
            await t.run(draw)


async def test_retry_redoes_a_failure_that_came_while_the_function_was_deciding():
    deciding, has_failed, mended = threading.Event(), threading.Event(), []

    def flaky():
        assert deciding.wait(10)
        return mended[0]

    @tenuto.workflow
    async def both(flow):
        async def other():
            await flow.sleep(0.2)
            deciding.set()
            assert has_failed.wait(10)
            return await flow.step(abs, -2)

        return await asyncio.gather(flow.step(flaky), other())

    async with tenuto.Tenuto() as t:
        run = await t.start(both)

        async def failed():
            return by_ref(await t.get(run.id)).get("flaky_1", {}).get("status") == "FAILED"

        await eventually(failed)
        has_failed.set()
        with pytest.raises(tenuto.RunFailedError, match="IndexError"):
            await run.result()
        mended.append(1)
        await run.retry()
        assert await run.result() == [1, 2]


async def test_retry_sets_again_the_timer_that_a_failure_cancelled():
    mended = []

    @tenuto.workflow
    async def timed(flow):
        first = asyncio.create_task(asyncio.wait_for(flow.step(lambda: mended[0]), 600))
        await flow.ask("Go on?")
        return await first

    async with tenuto.Tenuto() as t:
        run = await t.start(timed)

        async def cancelled():
            return any(each["status"] == "CANCELED" for each in (await t.get(run.id))["tasks"])

        await eventually(cancelled)
        await (await run.next_pause()).answer("yes")
        with pytest.raises(tenuto.RunFailedError, match="IndexError"):
            await run.result()
        mended.append(1)
        await run.retry()
        assert await run.result() == 1


async def test_a_run_that_only_waits_is_not_cached():
    @tenuto.workflow
    async def patient(flow):
        return await flow.step(str.upper, "a") + await flow.ask("And?")

    async with tenuto.Tenuto() as t:
        run = await t.start(patient)
        pause = await run.next_pause()
        await eventually(lambda: not t._app.engine._mailboxes._cache.peek(run.id))
        await pause.answer("!")
        assert await run.result() == "A!"
