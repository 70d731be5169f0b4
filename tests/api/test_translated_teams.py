"""Teams and graphs of other frameworks answer as their users expect."""

from tests.support.agents import last_said
from tests.support.api import agent_task
from tests.support.graphs import graph, working, writes
from tests.support.mock import calls


def stage(name, instruction="", **settings):
    return {"name": name, "model": "openai/mock", "instruction": instruction} | settings


def team(kind, *members, **settings):
    return {"_type": kind, "name": kind, "sub_agents": members} | settings


async def run(server, framework, raw_config):
    """The AGENT task that ran it."""
    task = agent_task(prompt="Go", framework=framework, rawConfig=raw_config)
    id = await server.start([task | {"taskDefinition": {"name": task["name"], "retryCount": 0}}])
    return (await server.ended(id))["tasks"][0]


def systems(mock):
    return [request["messages"][0]["content"] for request in mock.requests]


async def test_a_handoff_ends_in_the_last_agents_reply(server, mock):
    desk = {"name": "desk", "model": "mock", "handoffs": [{"name": "billing", "model": "mock"}]}
    mock.script(calls(("desk_transfer_to_billing", {})), "Paid", "Hello")

    for reply in ("Paid", "Hello"):
        output = (await run(server, "openai", desk))["outputData"]

        assert output["output"]["result"] == reply
    assert len(mock.requests) == 3


async def test_an_output_fills_a_later_placeholder_and_stays_text(server, mock):
    draft = r"{tone?} ${workflow.input} \1"
    editor = stage("editor", 'Edit {draft}.{tone?} As {"a": 1}', static_instruction="Keep {this}.")
    mock.script(draft, "Done")

    await run(server, "google_adk", team("SequentialAgent", stage("w", output_key="draft"), editor))

    assert systems(mock)[1] == f'Keep {{this}}.\n\nEdit {draft}. As {{"a": 1}}'


async def test_a_placeholder_without_a_value_fails_before_any_call(server, mock):
    task = await run(server, "google_adk", stage("editor", "Edit {draft}."))

    assert "{draft}" in task["reasonForIncompletion"]
    assert not mock.requests


async def test_parallel_members_write_to_one_context(server, mock):
    fork = team("ParallelAgent", stage("a", output_key="a"), stage("b", output_key="b"))
    before = [stage("old_a", output_key="a"), stage("old_b", output_key="b")]
    mock.script("old", "old", "new", "new", "Done")

    await run(server, "google_adk", team("SequentialAgent", *before, fork, stage("c", "{a} {b}")))

    assert systems(mock)[-1] == "new new"


async def test_a_loop_makes_its_passes(server, mock):
    writer = stage("writer", "Heed {note?}", output_key="draft")
    critic = stage("critic", "Judge {draft}", output_key="note")
    mock.script("d1", "n1", "d2", "n2")

    task = await run(server, "google_adk", team("LoopAgent", writer, critic, max_iterations=2))

    assert [text.strip() for text in systems(mock)] == ["Heed", "Judge d1", "Heed n1", "Judge d2"]
    assert task["outputData"]["text"] == "n2"


async def test_a_loop_of_one_sees_its_own_last_output(server, mock):
    mock.script("first", "second")

    await run(server, "google_adk", team("LoopAgent", stage("writer"), max_iterations=2))

    assert "first" in last_said(mock.requests[1])


async def test_a_setting_for_another_strategy_is_named(server):
    config = {"name": "a", "model": "openai/mock", "metadata": {"tenuto": {"passes": 2}}}

    reply = await server.post("/agent/deploy", {"agentConfig": config})

    assert "metadata.tenuto.passes" in reply["warnings"][0]


async def test_an_agent_task_walks_a_graph(server):
    flow = graph(["draft", "polish"], "__start__ draft polish __end__")

    async with working(server, draft=writes(words=2), polish=writes(answer="Fine")):
        task = await run(server, "langgraph", {"name": "flow", "_graph": flow["graph"]})

    assert (task["status"], task["outputData"]["text"]) == ("COMPLETED", "Fine")
    assert task["outputData"]["output"]["state"]["words"] == 2
