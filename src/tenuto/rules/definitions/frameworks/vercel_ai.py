"""Agents of Vercel's AI SDK."""

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.rules.definitions.frameworks import parts
from tenuto.rules.definitions.frameworks.dump import Dump, Translation

_PROVIDERS = {"google": "google_gemini", "amazon-bedrock": "aws_bedrock", "azure": "azure_openai"}


def translate(raw_config: Json) -> Translation:
    agent = Dump(raw_config)
    return agent.translated(_agent(agent))


def _agent(agent: Dump) -> Json:
    name, identifier = agent.take("name"), agent.take("id")
    config = {
        "name": name or identifier or "vercel_ai_agent",
        "model": _model(agent),
        "instructions": agent.take("system") or parts.instructions_of(agent, "instructions"),
        "tools": _tools(agent),
        "outputType": parts.output_type_of(agent, "schema"),
        "maxTurns": agent.take("maxSteps", int),
        "temperature": agent.take("temperature", float),
        "maxTokens": agent.take("maxOutputTokens", int) or agent.take("maxTokens", int),
    }
    return parts.filled(config)


def _model(agent: Dump) -> str:
    if not isinstance(agent.peek("model"), dict):
        return parts.model_of(agent, "openai")
    model = agent.part("model")
    model.skip("specificationVersion")
    if not (name := model.take("modelId")):
        raise InvalidError(f"{model.path} needs a `modelId`")
    provider = (model.take("provider") or "openai").partition(".")[0]  # as in "openai.chat"
    return f"{_PROVIDERS.get(provider, provider)}/{name}"


def _tools(agent: Dump) -> list[Json]:
    if not isinstance(agent.peek("tools"), dict):
        return parts.tools_of(agent, _agent)
    return [_tool(name, tool) for name, tool in agent.named_parts("tools").items()]


def _tool(name: str, tool: Dump) -> Json:
    worker = parts.worker_tool(tool, tool.take(parts.WORKER) or name)
    return worker | {"approvalRequired": True} if tool.take("needsApproval", object) else worker
