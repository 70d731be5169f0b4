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


async def test_what_an_openai_agent_loses_is_named(server):
    helper = {"name": "helper", "handoffs": ["<circular ref: Agent>"], "hooks": {"_type": "Hooks"}}
    request = foreign(
        "openai",
        tools=[WEATHER, {"_type": "CodeInterpreterTool"}],
        handoffs=[helper],
        tool_use_behavior="stop_on_first_tool",
        model_settings={"top_p": 0, "temperature": 0, "store": None},
    )

    config, warnings = await deployed(server, request)

    assert (config["model"], config["temperature"]) == ("openai/gpt-4o", 0)
    assert warnings == [
        "handoffs[0].handoffs[0] is left out: it leads back to an agent above it",
        "tools[1] (CodeInterpreterTool) is left out: it is not a function or an agent",
        "These settings have no effect: tool_use_behavior, handoffs[0].hooks, model_settings.top_p",
    ]


async def test_adk_members_inherit_and_what_they_lose_is_named(server):
    parameters = CITY | {"properties": CITY["properties"] | {"tool_context": {}}}
    member = {
        "name": "a",
        "instruction": "Use {artifact.a}.",
        "output_key": "draft",
        "tools": [WEATHER | {"parameters": parameters}],
        "after_model_callback": {"_worker_ref": "watch"},
        "planner": {"_type": "PlanReActPlanner"},
    }
    loop = {"_type": "LoopAgent", "name": "loop", "sub_agents": [member]}
    request = foreign(
        "google_adk", model="openai/mock", global_instruction="Hi.", sub_agents=[loop]
    )

    config, warnings = await deployed(server, request)

    [ours] = config["agents"][0]["agents"]
    assert (ours["model"], ours["instructions"]) == ("openai/mock", "Hi.\n\nUse {artifact.a}.")
    assert ours["callbacks"] == [{"position": "after_model", "taskName": "watch"}]
    assert ours["tools"][0]["inputSchema"]["properties"] == CITY["properties"]
    assert ours["enablePlanning"]
    for loss in ("one pass", "{artifact.a}", "tool_context", "watches"):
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
    for request, cause in [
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
