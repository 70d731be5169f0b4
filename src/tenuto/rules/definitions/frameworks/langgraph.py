"""LangGraph's graphs, and the agents of LangGraph and LangChain."""

from tenuto.model.codec import Json
from tenuto.rules.agents import graph_config
from tenuto.rules.definitions.frameworks import parts
from tenuto.rules.definitions.frameworks.dump import Dump, Translation


def translate(raw: Json) -> Translation:
    return (graph_config(raw), []) if "_graph" in raw else translate_agent(raw)


def translate_agent(raw_config: Json) -> Translation:
    """For an agent in which the SDK has found a model and its tools."""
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
