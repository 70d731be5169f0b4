"""Evaluations, through the client and the command."""

import asyncio
import json

import pytest

import tenuto
from tenuto.testing import Script, call
from tests.support import commands
from tests.support.mock import Mock, calls, failure, texts
from tests.support.servers import TENUTO, clean_environment


async def test_candidates_are_scored_and_only_a_named_tool_runs():
    paid = []

    @tenuto.tool(approval=True)
    def refund(order: str) -> str:
        """Pay money back."""
        paid.append(order)
        return "paid"

    def note(text: str) -> str:
        """Write a note."""
        paid.append(text)
        return "noted"

    def broken(outcome, original):
        return 2

    def agent(*script):
        return tenuto.Agent("shop", model=Script(*script), tools=[refund, note])

    async with tenuto.Tenuto() as t:
        run = await t.start(agent(call(refund, order="A"), "Done"), "Refund A")
        await (await run.next_pause()).approve()
        await run.result()
        candidates = {
            "same": agent(call(refund, order="A"), "Done"),
            "other": agent(call(refund, order="B"), call(note, text="n"), "<script>"),
        }
        judge = tenuto.Judge("It is kind", model=Script({"reason": "Curt", "passed": False}))
        scores = [tenuto.same_answer, tenuto.same_calls, judge, broken]
        result = await t.evaluate(run, candidates, scores=scores, stubs={"note": "stubbed"})

        assert paid == ["A"]
        assert result["same"].scores == {"same_answer": 1, "same_calls": 1, "judge": 0, "broken": 0}
        assert result["same"].outcomes[0].reasons == {"judge": "Curt"}
        assert set(result["other"].scores.values()) == {0}
        assert [(r.changed_calls, r.unrecorded) for r in result.candidates.values()] == [
            (0, 0),
            (3, 2),
        ]
        assert len(result.problems) == 3 and "from 0 to 1, not 2" in result.problems[0]
        assert "&lt;script&gt;" in result.to_html() and "<script" not in result.to_html()

        again = await t.evaluate(tenuto.Last(9, "shop"), candidates["other"], live=["note"])
        assert [each.run_id for each in again.original.outcomes] == [run.id]
        assert paid == ["A", "n"]


async def record(t, prompts, **options):
    agent = tenuto.Agent("shop", model=Script("Yes"))
    runs = []
    for prompt in prompts:
        runs.append(await t.start(agent, prompt, **options))
        await runs[-1].result()
    return runs


async def test_a_spent_budget_or_a_refused_call_leaves_cases_for_the_next_try(monkeypatch):
    async with Mock() as mock:
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        async with tenuto.Tenuto() as t:
            runs = await record(t, "abc", session="s")
            candidate = tenuto.Agent("shop", model="openai/gpt-4o")
            mock.script("Yes", failure(401))
            budget = tenuto.Budget(max_model_calls=1)
            first = await t.evaluate(runs, candidate, budget=budget, concurrency=1)
            assert len(mock.requests) == 1 and first["shop"].scores["same_answer"] == 1 / 3
            assert all("budget is spent" in each for each in first.problems)

            mock.script("Yes", "Yes")
            second = await t.evaluate(runs, candidate, concurrency=1)
            assert [bool(each) for each in second["shop"].outcomes] == [True, False, True]
            third = await t.evaluate(runs, candidate)
            assert not third.problems and not third.under(1) and len(mock.requests) == 4
            totals = third.to_json()["candidates"]["shop"]
            assert totals["tokens"] == 45 and totals["cost"] == pytest.approx(3 * 75e-6)
            assert texts(mock.requests[-1]) == ["a", "Yes", "b"]
            assert len((await t.conversation("s"))["runs"]) == 3


@pytest.mark.full
async def test_the_command_goes_on_after_a_kill(tmp_path):
    async with Mock() as mock:
        tool = tenuto.HTTP("stock", f"{mock.url}/tool/stock")
        original = tenuto.Agent("shop", model=Script(call("stock"), "Yes"), tools=[tool])
        async with tenuto.Tenuto() as t:
            for name in "abc":
                run = await t.start(original, name)
                await run.result()
                export = await t._connection.read("workflow", run.id, "export")
                (tmp_path / f"{name}.json").write_text(json.dumps(export))
        (tmp_path / "new.json").write_text(
            json.dumps(original.replace(model="openai/gpt-4o").config())
        )
        held = asyncio.Event()

        async def hold():
            held.set()
            await asyncio.Event().wait()

        stock = ("stock", {})
        mock.script(calls(stock), "Yes", calls(stock), hold, "Yes", calls(stock), "No")
        command = "eval a.json b.json c.json --agent new.json --concurrency 1 --json out.json"
        process = await asyncio.create_subprocess_exec(
            *TENUTO, *command.split(), cwd=tmp_path, env=clean_environment(**mock.env)
        )
        try:
            await asyncio.wait_for(held.wait(), 60)
        finally:
            process.kill()
            await process.wait()
        done = await commands.tenuto(
            *command.split(), "--fail-under=0.9", env=mock.env, cwd=tmp_path
        )

    assert done.error == "new.json: same_answer is 0.667, under 0.9"
    assert [texts(request)[0] for request in mock.requests] == list("aabbbcc")
    assert len(mock.tool_calls) == 3  # the originals'
    results = json.loads((tmp_path / "out.json").read_text())["candidates"]["new.json"]
    assert [case["answer"] for case in results["cases"]] == ["Yes", "Yes", "No"]
    assert results["unrecorded"] == 0
