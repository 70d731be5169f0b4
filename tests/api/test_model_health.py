"""What holds a healthy model's calls back, and what does not."""

import asyncio
from types import SimpleNamespace

import pytest

from tenuto.model.fallbacks import HAS_FALLBACK
from tenuto.model.tasks import TaskStatus
from tenuto.rules.definitions.workflows import check_task_def
from tenuto.services.models import health


async def test_replies_let_more_calls_go_at_once(monkeypatch):
    monkeypatch.setattr(health, "time", SimpleNamespace(monotonic=lambda: 0))  # no call grows old
    open_calls, counts = set(), []

    async def answer(task, number):
        open_calls.add(number)
        counts.append(len(open_calls))
        for _ in range(50):
            await asyncio.sleep(0)
        open_calls.remove(number)
        return SimpleNamespace(status=TaskStatus.COMPLETED, output_data={})

    checked = health.HealthChecked(SimpleNamespace(run=answer))
    task = SimpleNamespace(input_data={HAS_FALLBACK: True, "llmProvider": "openai", "model": "a"})
    await asyncio.gather(*(checked.run(task, number) for number in range(500)))
    assert max(counts) > 32


@pytest.mark.parametrize(
    ("name", "fields", "warned"),
    [
        ("openai/a", {"retryCount": 9, "timeoutSeconds": 7200}, ["retryCount, timeoutSeconds"]),
        ("openai/a", {"retryCount": 3, "rateLimitPerFrequency": 5}, []),
        ("resize", {"retryCount": 9}, []),
    ],
)
def test_a_models_definition_warns_of_fields_that_do_nothing(name, fields, warned):
    warnings = check_task_def({"name": name, "concurrentExecLimit": 2} | fields)
    assert [each.rpartition(": ")[2] for each in warnings] == warned
