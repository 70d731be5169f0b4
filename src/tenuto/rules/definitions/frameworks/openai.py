"""Agents of the OpenAI Agents SDK."""

from tenuto.model.codec import Json
from tenuto.rules.definitions.frameworks import parts
from tenuto.rules.definitions.frameworks.dump import Dump, Translation

_DEFAULT_MODEL = "openai/gpt-4o"


def translate(raw_config: Json) -> Translation:
    agent = Dump(raw_config)
    return agent.translated(_agent(agent))


def _agent(agent: Dump) -> Json:
    agent.expect(tool_use_behavior="run_llm_again", reset_tool_choice=True)
    model = parts.model_of(agent, "openai").removeprefix("litellm/")
    members = [_member(handoff) for handoff in agent.parts("handoffs")]
    config = {
        "name": agent.take("name") or "openai_agent",
        "description": agent.take("handoff_description"),
        "model": model or _DEFAULT_MODEL,
        "instructions": parts.instructions_of(agent, "instructions"),
        "tools": parts.tools_of(agent, _agent),
        "outputType": parts.output_type_of(agent, "output_type"),
        "guardrails": _guardrails(agent, "input") + _guardrails(agent, "output"),
        "agents": members,
        "metadata": parts.metadata(directHandoff=bool(members)),
    }
    return parts.filled(config | _settings(agent.part("model_settings"), model))


def _settings(settings: Dump, model: str) -> Json:
    reasoning = settings.part("reasoning")
    if not model:  # the framework fills these in for its own default model
        settings.expect(verbosity="low")
        reasoning.expect(effort="none")
    elif settings.peek("verbosity") == "low":  # and this one for any GPT-5 model
        settings.skip("verbosity")
        settings.warn("leaves the verbosity to the model")
    settings.expect(tool_choice="auto", parallel_tool_calls=True)
    if settings.peek("parallel_tool_calls") is False:
        raise settings.refusal("cannot turn off parallel_tool_calls")
    return {
        "temperature": settings.take("temperature", float),
        "maxTokens": settings.take("max_tokens", int),
        "reasoningEffort": reasoning.take("effort"),
    }


def _member(handoff: Dump) -> Json:
    if handoff.type != "Handoff":
        return _agent(handoff)
    name = handoff.take("agent_name")
    handoff.warn(f"runs the deployed agent '{name}': handoff() does not send its definition")
    handoff.skip("tool_name", "input_json_schema", "on_invoke_handoff", "strict_json_schema")
    handoff.skip("_agent_ref", "_default_tool_identity")
    if handoff.take("is_enabled", object) not in (None, True):
        raise handoff.refusal("cannot be turned off with is_enabled")
    return {"name": name, "description": handoff.take("tool_description"), "external": True}


def _guardrails(agent: Dump, position: str) -> list[Json]:
    return [_guardrail(each, position) for each in agent.parts(f"{position}_guardrails")]


def _guardrail(guardrail: Dump, position: str) -> Json:
    guardrail.skip("run_in_parallel")  # only a matter of speed
    worker = parts.worker_of(guardrail.part("guardrail_function"))
    return {
        "name": guardrail.take("name") or worker,
        "guardrailType": "tripwire",
        "position": position,
        "onFail": "raise",
        "taskName": worker,
    }
