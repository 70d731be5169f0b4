"""`random`: each speaker is drawn by lot."""

from random import Random

from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.discussion import discussion, give_floor


def _draw(run: AgentRun, candidates: list[str]) -> None:
    """The seed is the run's stored id, so a step that is made again draws the same member."""
    give_floor(run, Random(f"{run.id}/{run.progress.turn}").choice(candidates))


STRATEGY = discussion("random", _draw)
