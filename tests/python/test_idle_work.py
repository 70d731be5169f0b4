"""Work that a run must not cause."""

import tenuto
from tenuto.engine.engine import Engine


async def test_a_caller_who_waits_for_the_result_is_not_woken_by_each_step(tmp_path, monkeypatch):
    async def add_one(n: int) -> int:
        return n + 1

    @tenuto.workflow
    async def counting(flow: tenuto.Flow, steps: int) -> int:
        total = 0
        for _ in range(steps):
            total = await flow.step(add_one, total)
        return total

    reads, read = [], Engine.read
    monkeypatch.setattr(Engine, "read", lambda *given: reads.append(given) or read(*given))
    async with tenuto.Tenuto(str(tmp_path / "runs.db"), workflows=[counting]) as t:
        run = await t.start(counting, 30)
        assert await run.result() == 30
    assert 0 < len(reads) < 15
