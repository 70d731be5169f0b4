"""Guardrails, while nodes fail."""

from tests.simulation.cast import delegate, echo
from tests.simulation.weather import CRASHES


async def test_a_crash_neither_skips_a_check_nor_spends_a_retry(simulate, mock):
    judge = {"name": "kind", "guardrailType": "llm", "model": "openai/judge", "policy": "Be kind"}
    asking = delegate()
    asking["taskDefinition"]["retryCount"] = 0
    asking["inputParameters"]["agentConfig"]["guardrails"] = [judge | {"maxRetries": 2}]
    async with simulate(CRASHES) as sim:
        echo(sim, mock)  # so the judge never gives a verdict
        workflow = await sim.ended(await sim.start([asking]))
        rows = await sim.stored(workflow["tasks"][0]["outputData"]["executionId"])
        assert rows.execution.reason.startswith("Guardrail 'kind' failed")
        assert [task.duty for task in rows.tasks] == ["", "output_guardrail"] * 3
