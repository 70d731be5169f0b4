"""Other frameworks' agents, in the shapes that their SDKs send."""

from tests.support.api import agent_task
from tests.support.mock import calls

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"_worker_ref": "weather", "description": "The sky.", "parameters": CITY}
VERCEL = {
    "id": "guide",
    "model": {"modelId": "mock", "provider": "openai.chat", "specificationVersion": "v2"},
    "system": "Guide.",
    "tools": {"weather": {"description": "The sky.", "inputSchema": CITY}},
    "maxSteps": 4,
}


def foreign(framework, **raw_config):
    return {"framework": framework, "rawConfig": raw_config}


async def deployed(server, request):
    reply = await server.post("/agent/deploy", request)
    name = reply["agentName"]
    warnings = [warning.removeprefix(f"Agent '{name}': ") for warning in reply["warnings"]]
    return await server.get(f"/agent/{name}"), warnings


async def test_an_agent_task_runs_a_vercel_agent(server, mock):
    mock.script(calls(("weather", {"city": "Oslo"})), "Rain")
    inputs = foreign("vercel_ai", **VERCEL)

    id = await server.start([agent_task(prompt="Oslo?", **inputs)])
    await server.report(await server.poll("weather"), output={"sky": "rain"})

    output = (await server.ended(id))["tasks"][0]["outputData"]
    assert (output["agentName"], output["text"]) == ("guide", "Rain")
    assert mock.requests[0]["messages"][0]["content"] == "Guide."
    assert mock.requests[0]["tools"][0]["function"]["parameters"] == CITY


async def test_a_member_of_our_own_team_can_be_foreign(server):
    team = {
        "name": "team",
        "strategy": "parallel",
        "agents": [VERCEL | {"_framework": "vercel_ai"}],
    }

    config, warnings = await deployed(server, {"agentConfig": team})

    [member] = config["agents"]
    assert (member["model"], member["maxTurns"], warnings) == ("openai/mock", 4, [])


async def test_an_openai_agent_has_defaults_and_keeps_a_zero(server):
    request = foreign("openai", tools=[WEATHER], model_settings={"temperature": 0, "store": None})

    config, warnings = await deployed(server, request)

    assert (config["model"], config["temperature"], warnings) == ("openai/gpt-4o", 0, [])


async def test_adk_members_inherit_and_what_they_lose_is_named(server):
    parameters = CITY | {"properties": CITY["properties"] | {"tool_context": {}}}
    member = {
        "name": "a",
        "instruction": "Use it.",
        "output_key": "draft",
        "mode": "chat",
        "tools": [WEATHER | {"parameters": parameters}],
        "after_model_callback": {"_worker_ref": "watch"},
        "planner": {"_type": "PlanReActPlanner"},
    }
    loop = {"_type": "LoopAgent", "name": "loop", "max_iterations": 2, "sub_agents": [member]}
    request = foreign(
        "google_adk", model="openai/mock", global_instruction="Hi.", sub_agents=[loop]
    )

    config, warnings = await deployed(server, request)

    [ours] = config["agents"][0]["agents"]
    assert (ours["model"], ours["instructions"]) == ("openai/mock", "Hi.\n\nUse it.")
    assert ours["callbacks"] == [{"position": "after_model", "taskName": "watch"}]
    assert ours["tools"][0]["inputSchema"]["properties"] == CITY["properties"]
    assert ours["enablePlanning"]
    for loss in ("tool_context", "watches"):
        assert loss in " ".join(warnings)


async def test_a_tripwire_that_gives_no_verdict_does_not_pass(server, mock):
    mock.script("Secret")
    guardrails = [{"guardrail_function": {"_worker_ref": "check"}}]
    request = foreign("openai", model="mock", output_guardrails=guardrails)

    started = await server.post("/agent/start", request | {"prompt": "Hi"})
    task = await server.poll("check")
    await server.report(task, output={"result": None})

    assert task["inputData"]["output"] == "Secret"
    assert (await server.agent(started["executionId"]))["status"] == "FAILED"


async def test_bad_input_is_refused_with_its_cause(server):
    exit_loop = {"_worker_ref": "exit_loop", "parameters": {"properties": {"tool_context": {}}}}
    no_thinking = {"thinking_config": {"thinking_budget": 0}}
    for request, cause in [
        (foreign("openai", tools=[{"_type": "CodeInterpreterTool"}]), "CodeInterpreterTool"),
        (foreign("openai", handoffs=["<circular ref: Agent>"]), "handoffs[0] is not supported"),
        (foreign("openai", handoffs=[{"_type": "Handoff", "is_enabled": False}]), "is_enabled"),
        (foreign("openai", tool_use_behavior="stop_on_first_tool"), "tool_use_behavior"),
        (foreign("openai", model_settings={"top_p": 0}), "model_settings.top_p"),
        (foreign("openai", model_settings={"parallel_tool_calls": False}), "parallel_tool_calls"),
        (foreign("google_adk", tools=[exit_loop]), "exit_loop"),
        (foreign("google_adk", _type="LoopAgent"), "max_iterations"),
        (foreign("google_adk", instruction="Use {artifact.a}."), "{artifact.a}"),
        (foreign("google_adk", generate_content_config=no_thinking), "thinking_budget"),
        (foreign("crew"), "'crew' is not supported"),
        (foreign("openai") | {"name": "other"}, "cannot be given with"),
        (foreign("openai", tools=[7]), "tools[0]"),
        (foreign("openai", tools=[{"_type": "WebSearchTool"}]), "WebSearchTool"),
        (foreign("openai", instructions={"_type": "function"}), "instructions has no worker"),
        (foreign("openai", output_type={"_type": "GenericAlias"}), "Pydantic"),
        (foreign("openai", model_settings={"temperature": "hot"}), "model_settings.temperature"),
        (foreign("google_adk", model={"_type": "Custom"}), "names no model"),
        (foreign("vercel_ai", model={"provider": "openai"}), "modelId"),
        (foreign("langchain", tools=[WEATHER]), "`model`"),
    ]:
        reply = await server.send("POST", "/agent/compile", request)

        assert (reply.status, cause in str(reply.body)) == (400, True), reply.body
