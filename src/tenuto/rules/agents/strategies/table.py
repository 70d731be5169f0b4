"""Every strategy, by the name that a config gives it."""

from tenuto.rules.agents.strategies import at_random, manual, parallel, round_robin, sequential
from tenuto.rules.agents.strategies.strategy import Strategy

STRATEGIES: dict[str, Strategy] = {
    "manual": manual.STRATEGY,
    "parallel": parallel.STRATEGY,
    "random": at_random.STRATEGY,
    "round_robin": round_robin.STRATEGY,
    "sequential": sequential.STRATEGY,
}
