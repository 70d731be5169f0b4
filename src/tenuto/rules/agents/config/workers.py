"""The workers that an agent needs, and where the SDK polls for each."""

from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.teams import handoff_check_worker, has_conditions, router_worker


def required_workers(agent: Agent) -> list[str]:
    """Of its control workers, the SDK starts only those that are listed."""
    own = [*map(agent.task_name, agent.workers + agent.prefix.workers), *_control_workers(agent)]
    own += [guardrail.worker for guardrail in agent.config.all_guardrails if guardrail.worker]
    own += agent.graph.workers if agent.graph else []
    return list(dict.fromkeys(own + _below(agent)))


def domains(agent: Agent, run_id: str) -> dict[str, str]:
    """The SDK polls in the run's domain for control workers, skills' workers and stateful tools.

    A caller that marks no tool and still gives a domain means it for all of them.
    """
    if not run_id:
        return {}
    team = _whole_team(agent)
    tools = [(each.task_name(name), each.tools[name]) for each in team for name in each.workers]
    stateful = [(name, tool) for name, tool in tools if tool.stateful]
    controls = [name for each in team for name in _control_workers(each)]
    skills = [
        name for each in team for t in each.agent_tools.values() for name in t.settings.worker_names
    ]
    return dict.fromkeys([*(name for name, _ in stateful or tools), *controls, *skills], run_id)


def _whole_team(agent: Agent) -> list[Agent]:
    """The agent and its children at any depth, but for those that are tools."""
    team = [agent]
    for name, child in agent.children.items():
        if child.config is not None and name not in agent.agent_tools:
            team += _whole_team(Agent(child.config))
    return team


def termination_worker(agent: Agent) -> str:
    return f"{agent.config.name}_termination"


def _control_workers(agent: Agent) -> list[str]:
    config = agent.config
    names = [callback.task_name for callback in config.callbacks]
    names += [g.worker for g in config.guardrails if g.worker and g.guardrail_type == "custom"]
    if agent.strategy == "sequential":
        gates = [member.gate for member in agent.members.values() if member.gate]
        names += [gate.task_name for gate in gates if gate.task_name]
    if agent.strategy == "swarm" and has_conditions(config):
        names.append(handoff_check_worker(config))
    if router := router_worker(config):
        names.append(router)
    if config.stop_when:
        names.append(config.stop_when.task_name)
    if config.termination and config.termination.has("unknown"):
        names.append(termination_worker(agent))
    return names


def _below(agent: Agent) -> list[str]:
    names = [name for tool in agent.agent_tools.values() for name in tool.settings.worker_names]
    for child in agent.children.values():
        if child.config is not None:
            names += required_workers(Agent(child.config))
    return names
