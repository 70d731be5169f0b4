"""An agent, described as a workflow definition. The description is for reading: it is never run.

It is read off the phases that a run goes through, so it shows the same duties in the same order.
"""

from typing import Any

from msgspec.structs import astuple

from tenuto.model.agents import ToolConfig
from tenuto.model.child_agents import Child
from tenuto.model.codec import Json, from_python, without_nulls
from tenuto.model.tasks import CALL_MCP_TOOL, HTTP, HUMAN, PULL_WORKFLOW_MESSAGES, SUB_WORKFLOW
from tenuto.rules.agents import model_turn
from tenuto.rules.agents.agenda import Phase
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.phases import duties_in
from tenuto.rules.descriptions.duty_tasks import SIMPLE, task, tasks_of
from tenuto.rules.descriptions.team_tasks import TEAM_TASKS

_TASK_TYPES = {
    "agent_tool": SUB_WORKFLOW,
    "api": HTTP,
    "cli": SIMPLE,
    "files": "INLINE",
    "http": HTTP,
    "human": HUMAN,
    "mcp": CALL_MCP_TOOL,
    "pull_workflow_messages": PULL_WORKFLOW_MESSAGES,
    "transfer": "INLINE",
    "worker": SIMPLE,
}


def describe(agent: Agent, version: int = 1) -> Json:
    agent = agent.declared
    config = agent.config
    return {
        "name": config.name,
        "description": config.description,
        "version": version,
        "schemaVersion": 2,
        "inputParameters": ["prompt", "context", "session_id"],
        "timeoutSeconds": config.timeout_seconds,
        "tasks": _outline(agent),
        "metadata": {
            "classifier": "agent",
            "agent_sdk": "conductor",
            "agentDef": agent.source,
            "normalizedAgentDef": _normalized(agent),
            "agent_capabilities": capabilities(agent),
        },
    }


def capabilities(agent: Agent) -> list[str]:
    if agent.transfers:
        return ["multi-agent-hybrid"]
    if agent.strategy:
        return [f"multi-agent-{agent.strategy.replace('_', '-')}"]
    return ["tool-calling" if agent.config.tools else "simple"]


def _normalized(agent: Agent) -> Json:
    """The settings that are acted on, with their defaults filled in."""
    config = agent.config
    settings = dict(zip(config.__struct_encode_fields__, astuple(config), strict=True))
    return without_nulls(from_python(settings)) | {"maxTurns": agent.max_turns}


def _outline(agent: Agent) -> list[Json]:
    name = agent.config.name
    shown: set[str] = set()

    def phase(which: Phase) -> list[Json]:
        """A duty of several phases, such as `after_model`, is shown where it first comes."""
        duties = [duty for duty in duties_in(which, agent) if duty not in shown]
        shown.update(duties)
        return [each for duty in duties for each in _tasks(duty, agent)]

    opening, turn = phase(Phase.OPENING), phase(Phase.ASKING)
    if agent.config.tools and model_turn.DUTY.name in shown:
        branches = {
            "evaluatorType": "javascript",
            "expression": "$.toolCalls ? 'tool_call' : 'answer'",
            "decisionCases": {"tool_call": phase(Phase.CALLING)},
            "defaultCase": phase(Phase.ANSWERING),
        }
        given = {"toolCalls": f"${{{name}_llm.output.toolCalls}}"}
        turn.append(task(f"{name}_reply", "SWITCH", given) | branches)
    else:
        turn += phase(Phase.ANSWERING)
    loop = task(f"{name}_loop", "DO_WHILE") | {
        "description": f"Until an answer is accepted, for at most {agent.max_turns} turns",
        "loopOver": turn + phase(Phase.CONTINUING),
    }
    return [*opening, loop, *phase(Phase.CLOSING)]


def _tasks(duty: str, agent: Agent) -> list[Json]:
    if duty in TEAM_TASKS:
        return [_with_children(agent, each) for each in TEAM_TASKS[duty](agent)]
    return _round(agent) if duty == tools.DUTY.name else tasks_of(duty, agent)


def _with_children(agent: Agent, part: Any) -> Any:
    """Give each SUB_WORKFLOW task, at any depth, the definition of the child that it names."""
    if isinstance(part, list):
        return [_with_children(agent, each) for each in part]
    if not isinstance(part, dict):
        return part
    if part.get("type") == SUB_WORKFLOW:
        return part | {"subWorkflowParam": _child(agent.children[part["name"]])}
    return {key: _with_children(agent, value) for key, value in part.items()}


def _round(agent: Agent) -> list[Json]:
    """The fork lists every tool. A turn has a task for each call that the model makes."""
    name, declared = agent.config.name, agent.config.tools
    gated = [tool.name for tool in declared if tool.approval_required]
    approval = [task(f"{name}_approval_human", HUMAN, {"tools": gated})] if gated else []
    offered = [describe_call(agent, tool) for tool in declared]
    fork = task(f"{name}_tools", "FORK_JOIN_DYNAMIC", {"tools": offered})
    return [*approval, fork, task(f"{name}_tools_join", "JOIN")]


def describe_call(agent: Agent, tool: ToolConfig) -> Json:
    call = task(tool.name, _TASK_TYPES[tool.tool_type])
    child = agent.children.get(tool.name)
    return call | {"subWorkflowParam": _child(child)} if child else call


def _child(child: Child) -> Json:
    if child.config is None:
        return {"name": child.name}
    return {"name": child.name, "workflowDefinition": describe(Agent(child.config))}
