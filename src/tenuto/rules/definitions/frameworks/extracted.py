"""A LangChain or LangGraph agent in which the SDK has found a model and its tools."""

from tenuto.model.codec import Json
from tenuto.rules.definitions.frameworks import parts
from tenuto.rules.definitions.frameworks.dump import Dump
from tenuto.rules.definitions.frameworks.translation import Translation


def translate(raw_config: Json) -> Translation:
    agent = Dump(raw_config)
    return agent.translated(_agent(agent))


def _agent(agent: Dump) -> Json:
    config = {
        "name": agent.take("name") or "langgraph_agent",
        "model": parts.model_of(agent, "openai"),
        "instructions": parts.instructions_of(agent, "instructions"),
        "temperature": agent.take("temperature", float),
        "tools": parts.tools_of(agent, _agent),
    }
    return parts.filled(config)
