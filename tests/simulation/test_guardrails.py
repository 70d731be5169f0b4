"""Guardrails, while nodes fail."""

from tests.simulation.cast import echo
from tests.simulation.weather import CRASHES
from tests.support.agents import config, run


async def test_a_crash_neither_skips_a_check_nor_spends_a_retry(simulate, mock):
    judge = {"name": "kind", "guardrailType": "llm", "model": "openai/judge", "policy": "Be kind"}
    async with simulate(CRASHES) as sim:
        echo(sim, mock)  # so the judge never gives a verdict
        status = await run(sim, config(guardrails=[judge | {"maxRetries": 2}]), idempotencyKey="k")
        rows = await sim.stored(status["executionId"])
        assert rows.execution.reason.startswith("Guardrail 'kind' failed")
        assert [task.step for task in rows.tasks] == ["model", "output_guardrail"] * 3
