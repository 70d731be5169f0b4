"""Every strategy, by the name that a config gives it."""

from tenuto.rules.agents.strategies.base import Strategy
from tenuto.rules.agents.strategies.graph import GRAPH_STRATEGY
from tenuto.rules.agents.strategies.group_chat import GROUP_CHAT
from tenuto.rules.agents.strategies.handoff_team import HANDOFF_TEAM
from tenuto.rules.agents.strategies.parallel import PARALLEL
from tenuto.rules.agents.strategies.passthrough import PASSTHROUGH_STRATEGY
from tenuto.rules.agents.strategies.plans.execution import PLAN_ROUNDS
from tenuto.rules.agents.strategies.plans.planning import PLANNING
from tenuto.rules.agents.strategies.router import ROUTER
from tenuto.rules.agents.strategies.sequential import SEQUENTIAL
from tenuto.rules.agents.strategies.swarm import SWARM

STRATEGIES: dict[str, Strategy] = {
    "manual": GROUP_CHAT,
    "graph": GRAPH_STRATEGY,
    "handoff": HANDOFF_TEAM,
    "parallel": PARALLEL,
    "passthrough": PASSTHROUGH_STRATEGY,
    "plan_execute": PLANNING,
    "plan_steps": PLAN_ROUNDS,
    "random": GROUP_CHAT,
    "round_robin": GROUP_CHAT,
    "router": ROUTER,
    "sequential": SEQUENTIAL,
    "swarm": SWARM,
}
