"""An agent that the SDK cannot take apart, and so runs whole in one worker."""

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.model.passthrough import PASSTHROUGH_FLAG
from tenuto.rules.definitions.frameworks import parts
from tenuto.rules.definitions.frameworks.dump import Dump, Translation, Translator

_WORKER = "_worker_name"


def translate(raw_config: Json) -> Translation:
    agent = Dump(raw_config)
    worker = agent.take(_WORKER)
    if not worker:
        raise InvalidError(f"`{_WORKER}` is required")
    config = {
        "name": agent.take("name") or worker,
        "tools": [{"name": worker}],
        "metadata": parts.filled({PASSTHROUGH_FLAG: True, "cwd": agent.take("cwd")}),
    }
    return agent.translated(config)


def or_else(other: Translator) -> Translator:
    """For a framework that has other shapes too."""
    return lambda raw_config: (translate if _WORKER in raw_config else other)(raw_config)
