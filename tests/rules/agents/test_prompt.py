"""What the model reads before the prompt."""

import json

import pytest

from tests.support.agents import config, ended, http, run, start, worker
from tests.support.mock import calls


def told(request):
    return [(message["role"], message["content"]) for message in request["messages"]]


def remembering(*messages, **memory):
    return config(memory={"messages": list(messages), **memory})


def said(role, message, **fields):
    return {"role": role, "message": message, **fields}


async def test_settings_add_to_the_instructions_and_the_prefix_never_changes(server, mock):
    mock.script(calls(("web", {})), calls(("web", {})), "Done")
    agent = config(
        http(mock, "web"),
        instructions="Be kind.",
        enablePlanning=True,
        codeExecution={"allowedLanguages": ["python"], "timeout": 7},
        cliConfig={"allowedCommands": ["git"]},
    )
    await run(server, agent)
    first, second, third = (request["messages"] for request in mock.requests)
    assert (second[: len(first)], third[: len(second)]) == (first, second)
    instructions, plan, code, commands = first[0]["content"].split("\n\n")
    assert instructions == "Be kind." and "plan" in plan
    assert all(word in code for word in ("helper_execute_code", "python", "7 seconds"))
    assert all(word in commands for word in ("helper_run_command", "git", "not allowed"))


async def test_a_disabled_setting_adds_nothing(server, mock):
    mock.script("Done")
    await run(server, config(codeExecution={"enabled": False}, cliConfig={"enabled": False}))
    assert told(mock.requests[0]) == [("user", "Go")]


async def test_memory_takes_calls_in_either_form_and_answers_each_once(server, mock):
    mock.script("Done")
    call = {"name": "look", "taskReferenceName": "look_ref"}
    agent = remembering(
        said("assistant", ""),
        said("tool", "orphan", toolCallId="trimmed"),
        said("tool_call", "", tool_calls=[call | {"input": {"n": 1}}]),
        said("tool_call", "", tool_calls=[call | {"input": {"n": 2}}]),
        said("tool", "one", toolCallId="look_ref"),
        said("tool_call", "", toolCalls=[call | {"inputParameters": {"n": 3}, "output": {"a": 3}}]),
    )
    await run(server, agent)
    orphan, *rounds, _prompt = mock.requests[0]["messages"]
    assert orphan["role"] == "user" and "orphan" in orphan["content"]
    arguments = [json.loads(m["tool_calls"][0]["function"]["arguments"]) for m in rounds[::2]]
    assert arguments == [{"n": 1}, {"n": 2}, {"n": 3}]
    one, two, three = (message["content"] for message in rounds[1::2])
    assert (one, three) == ("one", '{"a":3}') and "No result" in two


async def test_a_result_goes_to_the_call_that_still_lacks_one(server, mock):
    mock.script("Done")
    call = {"name": "look", "taskReferenceName": "look_ref"}
    agent = remembering(
        said("tool_call", "", toolCalls=[call | {"output": "first"}]),
        said("tool_call", "", tool_calls=[call]),
        said("tool", "second", toolCallId="look_ref"),
    )
    await run(server, agent)
    assert [text for role, text in told(mock.requests[0]) if role == "tool"] == ["first", "second"]


async def test_one_runs_messages_are_the_next_ones_memory(server, mock):
    mock.script(calls(("web", {})), "First", calls(("web", {})), "Second")
    agent = config(http(mock, "web"), instructions="Be kind.")
    await ended(server, id := await start(server, agent))
    messages = (await server.get(f"/workflow/{id}"))["tasks"][-1]["inputData"]["messages"]
    await run(server, agent | {"memory": {"messages": messages}})
    roles = [role for role, _ in told(mock.requests[-1])]
    assert roles == ["system", *["user", "assistant", "tool"] * 2]


async def test_max_messages_drops_the_oldest_but_no_system_message(server, mock):
    mock.script("Done")
    messages = said("system", "Rule"), said("user", "Old"), said("assistant", "New")
    await run(server, remembering(*messages, maxMessages=2))
    assert told(mock.requests[0]) == [("system", "Rule"), ("assistant", "New"), ("user", "Go")]


async def test_instructions_and_prefills_are_fetched_once_even_across_a_restart(server, mock):
    mock.script("Done")
    agent = config(
        worker("look"),
        instructions={"_worker_ref": "write"},
        memory={"messages": [said("user", "Earlier")]},
        prefillTools=[{"toolName": "look", "arguments": {"n": 1}}, {"toolName": "unlisted"}],
        requiredTools=["look"],
    )
    id = await start(server, agent)
    writing = await server.poll("write")
    assert writing["inputData"]["ctx"]["prompt"] == "Go"
    await server.report(writing, output={"result": "Be brief."})
    look, unlisted = await server.poll("look"), await server.poll("unlisted")
    await server.report(look, output={"result": "seen", "_state_updates": {"k": 1}})
    await server.restart()
    await server.report(unlisted, status="FAILED_WITH_TERMINAL_ERROR")

    assert (await ended(server, id))["output"]["context"] == {"k": 1}
    system, memory, seen, failed, prompt = (text for _, text in told(mock.requests[0]))
    assert system.startswith("Be brief.") and (memory, prompt) == ("Earlier", "Go")
    assert seen.startswith('look({"n":1})') and seen.endswith('{"result":"seen"}')
    assert '{"error":' in failed


async def test_a_deploy_lists_its_workers_and_warns_of_what_is_not_checked(server):
    agent = config(
        instructions={"_worker_ref": "write"},
        prefillTools=[{"toolName": "look"}],
        outputType={"schema": {"$ref": "other.json"}},
    )
    deployed = await server.post("/agent/deploy", {"agentConfig": agent})
    assert deployed["requiredWorkers"] == ["write", "look"]
    assert "other.json" in deployed["warnings"][0]


async def test_a_stop_before_the_first_turn_starts_no_prefill(server, mock):
    agent = config(instructions={"_worker_ref": "write"}, prefillTools=[{"toolName": "look"}])
    id = await start(server, agent)
    writing = await server.poll("write")
    await server.post(f"/agent/{id}/stop", {})
    await server.report(writing, output={"result": "Be brief."})
    assert (await ended(server, id))["output"]["finishReason"] == "STOPPED"
    assert (len((await server.get(f"/workflow/{id}"))["tasks"]), mock.requests) == (1, [])


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (config(instructions={"type": "prompt_template", "name": "t"}), "prompt_template"),
        (config(requiredTools=["absent"]), "absent"),
        (config(prefillTools=[{"toolName": "HTTP"}]), "built-in"),
        (config(worker("t", approvalRequired=True), prefillTools=[{"toolName": "t"}]), "approval"),
        (remembering({"role": "user", "content": "Hi"}), "memory.messages[0]"),
        (remembering(said("robot", "Hi")), "role"),
    ],
)
async def test_a_setting_that_cannot_work_is_refused_by_name(server, agent, cause):
    refusal = await server.send("POST", "/agent/start", {"agentConfig": agent, "prompt": "Go"})
    assert refusal.status == 400 and cause in refusal.body["message"]
