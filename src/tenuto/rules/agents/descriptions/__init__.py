"""An agent, described as a workflow definition. The description is for reading: it is never run.

It is read off the loop's phases, so it shows the same steps in the same order.
"""

from typing import Any

from msgspec.structs import astuple

from tenuto.model import records
from tenuto.model.agents import ToolConfig
from tenuto.model.codec import Json, from_python, without_nulls
from tenuto.model.records import MODEL_STEP, TOOLS_STEP
from tenuto.model.tasks import SUB_WORKFLOW
from tenuto.model.teams import Child
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.descriptions.step_tasks import STEP_TASKS, task
from tenuto.rules.agents.descriptions.team_tasks import TEAM_TASKS
from tenuto.rules.agents.loop import STEPS, steps_of
from tenuto.rules.agents.tool_types import TOOL_TYPES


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

    def phase(which: type[records.Phase]) -> list[Json]:
        """A step of several phases, such as `after_model`, is shown where it first comes."""
        steps = [s for s in steps_of(which, agent) if s not in shown and STEPS[s].wanted(agent)]
        shown.update(steps)
        return [each for step in steps for each in _tasks(step, agent)]

    opening, turn = phase(records.Setup), phase(records.Model)
    if agent.config.tools and MODEL_STEP in shown:
        branches = {
            "evaluatorType": "javascript",
            "expression": "$.toolCalls ? 'tool_call' : 'answer'",
            "decisionCases": {"tool_call": phase(records.Tools)},
            "defaultCase": phase(records.Review),
        }
        given = {"toolCalls": f"${{{name}_llm.output.toolCalls}}"}
        turn.append(task(f"{name}_reply", "SWITCH", given) | branches)
    else:
        turn += phase(records.Review)
    loop = task(f"{name}_loop", "DO_WHILE") | {
        "description": f"Until an answer is accepted, for at most {agent.max_turns} turns",
        "loopOver": turn + phase(records.BetweenTurns),
    }
    return [*opening, loop, *phase(records.Finish)]


def _tasks(step: str, agent: Agent) -> list[Json]:
    if step == TOOLS_STEP:  # the fork lists every tool. A turn has a task for each call
        name, offered = agent.config.name, [describe_call(agent, t) for t in agent.config.tools]
        fork = task(f"{name}_tools", "FORK_JOIN_DYNAMIC", {"tools": offered})
        return [fork, task(f"{name}_tools_join", "JOIN")]
    if step in TEAM_TASKS:
        return [_with_children(agent, each) for each in TEAM_TASKS[step](agent)]
    return STEP_TASKS[step](agent) if step in STEP_TASKS else []


def _with_children(agent: Agent, part: Any) -> Any:
    """Give each SUB_WORKFLOW task, at any depth, the definition of the child that it names."""
    if isinstance(part, list):
        return [_with_children(agent, each) for each in part]
    if not isinstance(part, dict):
        return part
    if part.get("type") == SUB_WORKFLOW:
        return part | {"subWorkflowParam": _child(agent.children[part["name"]])}
    return {key: _with_children(agent, value) for key, value in part.items()}


def describe_call(agent: Agent, tool: ToolConfig) -> Json:
    call = task(tool.name, TOOL_TYPES[tool.tool_type].task_type)
    child = agent.children.get(tool.name)
    return call | {"subWorkflowParam": _child(child)} if child else call


def _child(child: Child) -> Json:
    if child.config is None:
        return {"name": child.name}
    return {"name": child.name, "workflowDefinition": describe(Agent(child.config))}
