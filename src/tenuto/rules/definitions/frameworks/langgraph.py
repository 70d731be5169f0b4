"""LangGraph: a graph to walk, or one of the shapes that LangChain has too."""

from tenuto.model.codec import Json
from tenuto.rules.agents import graph_config
from tenuto.rules.definitions.frameworks import extracted
from tenuto.rules.definitions.frameworks.translation import Translation


def translate(raw: Json) -> Translation:
    return (graph_config(raw), []) if "_graph" in raw else extracted.translate(raw)
