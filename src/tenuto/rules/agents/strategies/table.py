"""Every strategy, by the name that a config gives it."""

from tenuto.rules.agents.strategies import (
    at_random,
    graph,
    handoff,
    manual,
    parallel,
    passthrough,
    plan_execute,
    plan_steps,
    round_robin,
    router,
    sequential,
    swarm,
)
from tenuto.rules.agents.strategies.strategy import Strategy

STRATEGIES: dict[str, Strategy] = {
    "manual": manual.STRATEGY,
    "graph": graph.STRATEGY,
    "handoff": handoff.STRATEGY,
    "parallel": parallel.STRATEGY,
    "passthrough": passthrough.STRATEGY,
    "plan_execute": plan_execute.STRATEGY,
    "plan_steps": plan_steps.STRATEGY,
    "random": at_random.STRATEGY,
    "round_robin": round_robin.STRATEGY,
    "router": router.STRATEGY,
    "sequential": sequential.STRATEGY,
    "swarm": swarm.STRATEGY,
}
