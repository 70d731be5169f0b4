"""No input of the AGENT task's specification is refused."""

from tests.handlers.agent.scenes import ASKER, HELPER, asks, outcome, resuming, starting
from tests.support.api import agent_task
from tests.support.media import PNG, data_uri, files_in
from tests.support.skills import register, skill_md

WITH_ANY_START = {
    "agentType": "conductor",
    "prompt": "Help",
    "runId": "blue",
    "context": {"tier": "gold"},
    "media": [data_uri(PNG)],
    "timeoutSeconds": 60,
    "pollIntervalSeconds": 1,
    "maxDurationSeconds": 60,
    "maxPollFailures": 3,
}


async def test_each_way_to_name_an_agent_takes_all_the_other_inputs(server, runtime, mock):
    mock.brain = lambda: "Done"
    await runtime.post("/agent/deploy", {"agentConfig": HELPER})
    await register(runtime, {"SKILL.md": skill_md("review")}, name="review")
    sources = [
        {"name": "helper", "version": 1},
        {"agentConfig": HELPER},
        {"framework": "openai", "rawConfig": HELPER},
        {"framework": "skill", "skillRef": {"name": "review", "model": HELPER["model"]}},
    ]
    for place, source in enumerate(sources):
        own = {"sessionId": f"session-{place}", "idempotencyKey": f"key-{place}"}
        done = await outcome(server, agent_task(**WITH_ANY_START, **own, **source))
        assert done["status"] == "COMPLETED", (source, done["reasonForIncompletion"])
        assert done["outputData"]["sessionId"] == own["sessionId"]
        assert files_in(mock.requests[place]) == [PNG]
        assert "gold" in str(mock.requests[place])


async def test_a_static_plan_is_followed(server, mock):
    tool = {"name": "look", "toolType": "http", "config": {"url": f"{mock.url}/tool/look"}}
    planning = HELPER | {"strategy": "plan_execute", "planner": HELPER, "tools": [tool]}
    plan = {"steps": [{"id": "a", "operations": [{"tool": "look", "args": {}}]}]}
    done = await outcome(server, starting(agentConfig=planning, static_plan=plan))
    assert (done["status"], len(mock.tool_calls), mock.requests) == ("COMPLETED", 1, [])


async def test_an_execution_id_resumes(server, mock):
    mock.script(asks("Which?"), "Done")
    done = await outcome(server, starting(agentConfig=ASKER), resuming("That one"))
    assert done["outputData"]["text"] == "Done"
