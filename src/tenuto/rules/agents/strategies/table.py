"""Every strategy, by the name that a config gives it."""

from tenuto.rules.agents.strategies import parallel, sequential
from tenuto.rules.agents.strategies.strategy import Strategy

STRATEGIES: dict[str, Strategy] = {
    "parallel": parallel.STRATEGY,
    "sequential": sequential.STRATEGY,
}
