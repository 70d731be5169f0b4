"""`round_robin`: the members speak in their order, from the first, and round again."""

from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.discussion import discussion, give_floor


def _rotate(run: AgentRun, candidates: list[str]) -> None:
    give_floor(run, candidates[0])


STRATEGY = discussion("round_robin", _rotate)
