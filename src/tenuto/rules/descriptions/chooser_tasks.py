"""The tasks of `handoff` and `router`, as a definition would list them."""

from tenuto.model.codec import Json
from tenuto.model.tasks import LLM_CHAT_COMPLETE, SUB_WORKFLOW
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.teams.chooser import chooser_name, router_worker
from tenuto.rules.descriptions.duty_tasks import SIMPLE, task


def choice(agent: Agent, members: list[Json]) -> list[Json]:
    worker = router_worker(agent.config)
    ref = worker or chooser_name(agent.config)
    chosen = f"${{{ref}.output.{'selected_agent' if worker else 'result'}}}"
    switch = _switch(f"{agent.config.name}_switch", chosen, {m["name"]: [m] for m in members})
    chooser = task(ref, SIMPLE if worker else SUB_WORKFLOW)
    return [chooser, switch | {"defaultCase": summing_up(agent)}]


def summing_up(agent: Agent) -> list[Json]:
    final = task(f"{agent.config.name}_final", LLM_CHAT_COMPLETE, name=LLM_CHAT_COMPLETE)
    return [final] if agent.config.synthesize else []


def transfers(agent: Agent) -> list[Json]:
    name = agent.config.name
    cases = {
        tool: [task(f"{name}_transfer_{member}", SUB_WORKFLOW, name=member)]
        for tool, member in agent.transfers.items()
    }
    switch = _switch(f"{name}_transfer", f"${{{name}_llm.output.toolCalls[0].name}}", cases)
    return [switch | {"description": "The first transfer among the calls ends the loop"}]


def _switch(ref: str, chosen: str, cases: dict[str, list[Json]]) -> Json:
    branches = {"evaluatorType": "value-param", "expression": "chosen", "decisionCases": cases}
    return task(ref, "SWITCH", {"chosen": chosen}) | branches
