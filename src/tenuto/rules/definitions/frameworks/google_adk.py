"""Agents of Google's Agent Development Kit."""

import re
from functools import partial
from typing import NamedTuple, get_args

from tenuto.model.agent_controls import Position
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.rules.agents import placeholders_in
from tenuto.rules.definitions.frameworks import parts
from tenuto.rules.definitions.frameworks.dump import Dump, Translation

_STRATEGIES = {
    "SequentialAgent": "sequential",
    "LoopAgent": "sequential",
    "ParallelAgent": "parallel",
}
_ARTIFACT = re.compile(r"\{artifact\.[^{}]+\}")
_TOOL_CONTEXT = "tool_context"  # a parameter that the framework fills in, not the model


class _Inherited(NamedTuple):
    model: str = "google_gemini/gemini-2.0-flash"
    global_instruction: str = ""


def translate(raw_config: Json) -> Translation:
    agent = Dump(raw_config)
    return agent.translated(_agent(_Inherited(), agent))


def _agent(above: _Inherited, agent: Dump) -> Json:
    agent.skip("parent_agent")
    agent.expect(include_contents="default", mode="chat")  # ADK gives a sub-agent that mode
    own = _Inherited(
        parts.model_of(agent, "google_gemini") or above.model,
        agent.take("global_instruction") or above.global_instruction,
    )
    config = {
        "name": agent.take("name") or "google_adk_agent",
        "description": agent.take("description"),
        "agents": [_agent(own, member) for member in agent.parts("sub_agents")],
        "callbacks": _callbacks(agent),
    }
    if strategy := _STRATEGIES.get(agent.type):
        metadata = parts.metadata(passes=_passes(agent), sharedContext=strategy == "parallel")
        return parts.filled(config | {"strategy": strategy, "metadata": metadata})
    instructions, placeholders = _instructions(agent, own.global_instruction)
    tools = parts.tools_of(agent, partial(_agent, _Inherited(own.model)))
    config |= {
        "model": own.model,
        "instructions": instructions,
        "tools": _without_tool_context(agent, tools),
        "outputType": parts.output_type_of(agent, "output_schema"),
        "metadata": parts.metadata(
            directHandoff=bool(config["agents"]),
            outputKey=agent.take("output_key"),
            placeholders=placeholders,
        ),
    }
    return parts.filled(config | _settings(agent))


def _passes(agent: Dump) -> int | None:
    if agent.type != "LoopAgent":
        return None
    passes: int | None = agent.take("max_iterations", int)
    if not passes:
        raise agent.refusal("needs max_iterations: nothing else ends a LoopAgent")
    return passes


def _instructions(agent: Dump, global_instruction: str) -> tuple[str | Json, list[str]]:
    """With the names of their placeholders. A `static_instruction` has none."""
    standing = [global_instruction, agent.take("static_instruction")]
    own = parts.instructions_of(agent, "instruction")
    if isinstance(own, dict):
        if any(standing):
            raise InvalidError("An `instruction` function cannot be joined with other instructions")
        return own, []
    template = f"{global_instruction} {own}"
    if artifacts := _ARTIFACT.findall(template):
        raise agent.refusal(f"has placeholders that cannot be filled in: {', '.join(artifacts)}")
    return "\n\n".join(text for text in (*standing, own) if text), placeholders_in(template)


def _without_tool_context(agent: Dump, tools: list[Json]) -> list[Json]:
    kept = []
    for tool in tools:
        schema = tool["inputSchema"]
        match schema:
            case {"properties": {"tool_context": _}} if tool["name"] == "exit_loop":
                raise agent.refusal("cannot use exit_loop: a LoopAgent makes all its passes")
            case {"properties": {"tool_context": _, **others}}:
                agent.warn(f"calls {tool['name']} with None as its {_TOOL_CONTEXT}")
                required = [name for name in others if name in (schema.get("required") or ())]
                schema = schema | {"properties": others, "required": required}
        kept.append(tool | {"inputSchema": schema})
    return kept


def _settings(agent: Dump) -> Json:
    settings, planner = agent.part("generate_content_config"), agent.part("planner")
    thinks_itself = planner.type == "BuiltInPlanner"
    thinking = (planner if thinks_itself else settings).part("thinking_config")
    budget = thinking.take("thinking_budget", int)
    if budget == 0:
        raise thinking.refusal("cannot turn thinking off with a thinking_budget of 0")
    if budget == -1:  # this leaves it to the model
        budget = None
    return {
        "temperature": settings.take("temperature", float),
        "maxTokens": settings.take("max_output_tokens", int),
        "thinkingConfig": budget and {"enabled": True, "budgetTokens": budget},
        "enablePlanning": True if planner.type and not thinks_itself else None,
    }


def _callbacks(agent: Dump) -> list[Json]:
    callbacks = []
    for position in get_args(Position):
        for function in agent.parts(f"{position}_callback"):
            function.warn("only watches: it gets no ADK objects, and its result changes nothing")
            callbacks.append({"position": position, "taskName": parts.worker_of(function)})
    return callbacks
