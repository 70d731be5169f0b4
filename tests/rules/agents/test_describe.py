"""What `compile` says of an agent, held against what a run of it does."""

from tenuto.rules.agents.tool_types import TOOL_TYPES
from tests.support.agents import config, ended, http, human, start, worker
from tests.support.mock import calls

MODEL = "LLM_CHAT_COMPLETE"


async def compiled(server, agent):
    return (await server.post("/agent/compile", {"agentConfig": agent}))["workflowDef"]


def flat(tasks):
    for task in tasks:
        yield task
        yield from flat(task.get("loopOver", []))
        for branch in (*task.get("decisionCases", {}).values(), task.get("defaultCase", [])):
            yield from flat(branch)


async def described(server, agent):
    return {t["taskReferenceName"]: t for t in flat((await compiled(server, agent))["tasks"])}


async def test_a_run_has_the_tasks_described_in_their_order(server, mock):
    mock.script(calls(("fetch", {})), "Done")
    agent = config(
        http(mock, "fetch", gated=True),
        instructions="Be kind",
        guardrails=[{"name": "tone"}],
        prefillTools=[{"toolName": "profile", "arguments": {}}],
        callbacks=[{"position": "after_agent", "taskName": "log_it"}],
    )
    tasks = await described(server, agent)

    id = await start(server, agent)
    await server.report(await server.poll("profile"))
    await server.agent(id)
    await server.post(f"/agent/{id}/respond", {"approved": True})
    await server.report(await server.poll("tone"), output={"passed": True})
    await server.report(await server.poll("log_it"))
    await ended(server, id)

    ran = [t["referenceTaskName"].split("__")[0] for t in (await server.workflow(id))["tasks"]]
    made = [ref for ref in dict.fromkeys(ran) if not ref.startswith("call_")]
    assert made == [ref for ref, t in tasks.items() if t["type"] in ("SIMPLE", "HUMAN", MODEL)]
    asked, sent = tasks["helper_llm"]["inputParameters"], mock.requests[0]
    assert asked["messages"][0]["message"] == sent["messages"][0]["content"] == "Be kind"
    assert [spec["name"] for spec in asked["tools"]] == ["fetch"]


async def test_each_type_of_tool_is_shown_as_the_task_that_calls_it(server, mock):
    tools = [
        worker("lookup"),
        human(),
        http(mock, "fetch"),
        worker("shell", toolType="cli"),
        worker("inbox", toolType="pull_workflow_messages"),
        worker("kit", toolType="mcp", config={"server_url": mock.url}),
        worker("read", toolType="files", config={"texts": {"a.md": "A"}}),
        worker("expert", toolType="agent_tool", config={"agentConfig": config(name="inner")}),
    ]
    made_by_teams = {"transfer"}
    assert {tool.get("toolType", "worker") for tool in tools} == set(TOOL_TYPES) - made_by_teams - {
        "api"
    }

    tasks = await described(server, config(*tools))

    offered = tasks["helper_tools"]["inputParameters"]["tools"]
    assert [task["type"] for task in offered] == [
        *("SIMPLE", "HUMAN", "HTTP", "SIMPLE"),
        *("PULL_WORKFLOW_MESSAGES", "CALL_MCP_TOOL", "INLINE", "SUB_WORKFLOW"),
    ]
    assert offered[-1]["subWorkflowParam"]["workflowDefinition"]["name"] == "inner"
    assert next(iter(tasks.values()))["type"] == "LIST_MCP_TOOLS"
    assert "kit" not in [spec["name"] for spec in tasks["helper_llm"]["inputParameters"]["tools"]]


async def test_checks_are_shown_where_they_are_made(server):
    regex = {"name": "clean", "guardrailType": "regex", "patterns": ["x"], "position": "input"}
    agent = config(
        guardrails=[{"name": "tone", "onFail": "human"}, regex | {"onFail": "raise"}],
        outputType={"schema": {"type": "object"}},
        termination={"type": "text_mention", "text": "END"},
        callbacks=[{"position": "after_model", "taskName": "watch"}],
    )

    definition = await compiled(server, agent)

    assert [(t["name"], t["type"]) for t in flat(definition["tasks"])] == [
        ("clean", "REGEX_SEARCH"),
        ("helper_loop", "DO_WHILE"),
        (MODEL, MODEL),
        ("watch", "SIMPLE"),
        ("tone", "SIMPLE"),
        ("helper_guardrail_human", "HUMAN"),
        ("helper_outputType", "NOOP"),
        ("helper_termination", "NOOP"),
    ]
    assert definition["metadata"]["normalizedAgentDef"]["timeoutSeconds"] == 0
