"""An agent, described as a workflow definition. The description is for reading: it is never run."""

from tenuto.model.codec import Json, from_python
from tenuto.model.tasks import CALL_MCP_TOOL, HTTP, HUMAN, LLM_CHAT_COMPLETE
from tenuto.rules.agents.agent import Agent

_TASK_TYPES = {
    "agent_tool": "SUB_WORKFLOW",
    "worker": "SIMPLE",
    "cli": "SIMPLE",
    "pull_workflow_messages": "PULL_WORKFLOW_MESSAGES",
    "http": HTTP,
    "api": HTTP,
    "mcp": CALL_MCP_TOOL,
    "human": HUMAN,
}


def describe(agent: Agent, version: int = 1) -> Json:
    config = agent.config
    model_input = from_python(agent.model_input | {"instructions": config.instructions})
    loop = _task(f"{config.name}_loop", "DO_WHILE") | {
        "description": f"Until the model answers, for at most {agent.max_turns} turns",
        "loopOver": [_task(f"{config.name}_llm", LLM_CHAT_COMPLETE, model_input), *_round(agent)],
    }
    return {
        "name": config.name,
        "description": config.description,
        "version": version,
        "schemaVersion": 2,
        "inputParameters": ["prompt", "context", "session_id"],
        "timeoutSeconds": config.timeout_seconds,
        "tasks": [loop],
        "metadata": {
            "classifier": "agent",
            "agent_sdk": "conductor",
            "agentDef": agent.source,
            "agent_capabilities": capabilities(agent),
        },
    }


def capabilities(agent: Agent) -> list[str]:
    return ["tool-calling" if agent.config.tools else "simple"]


def _round(agent: Agent) -> list[Json]:
    name, tools = agent.config.name, agent.config.tools
    if not tools:
        return []
    gated = [tool.name for tool in tools if tool.approval_required]
    approval = [_task(f"{name}_approval_human", HUMAN, {"tools": gated})] if gated else []
    offered = [_task(tool.name, _TASK_TYPES[tool.tool_type]) for tool in tools]
    fork = _task(f"{name}_tools", "FORK_JOIN_DYNAMIC", {"tools": offered})
    return [*approval, fork, _task(f"{name}_tools_join", "JOIN")]


def _task(name: str, task_type: str, inputs: Json | None = None) -> Json:
    return {
        "name": name,
        "taskReferenceName": name,
        "type": task_type,
        "inputParameters": inputs or {},
    }
