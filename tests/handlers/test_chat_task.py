import pytest

from tests.support.api import task
from tests.support.mock import calls, failure


def chat(ref="chat", type="LLM_CHAT_COMPLETE", **inputs):
    given = {"llmProvider": "openai", "model": "m", **inputs}
    return task(ref, type, given, taskDefinition={"retryCount": 1, "retryDelaySeconds": 0})


def loop(passes, *body):
    condition = f"$.loop.iteration < {passes}"
    return task("loop", "DO_WHILE", loopCondition=condition, loopOver=list(body))


def said(request):
    return [(message["role"], message["content"]) for message in request["messages"]]


async def run(server, *tasks, input=None):
    return await server.ended(await server.start(list(tasks), input))


async def test_options_reach_the_model_and_variables_are_filled_once(server, mock):
    mock.script(failure(503), "Hello ${workflow.input}")
    variables = {"who": "${workflow.input.who}", "other": "no"}
    options = {"topP": 0.5, "stopWords": ["END"], "promptVariables": variables, "webSearch": False}
    spec = chat(instructions="Greet $${who}", userInput="Hi", **options)
    done = await run(server, spec, input={"who": "${other}"})
    sent = mock.requests[-1]
    assert said(sent) == [("system", "Greet ${other}"), ("user", "Hi")]
    assert (sent["top_p"], sent["stop"], sent["max_tokens"]) == (0.5, ["END"], 8192)
    assert done["output"] == {
        "result": "Hello ${workflow.input}",
        "media": [],
        "finishReason": "STOP",
        "promptTokens": 10,
        "completionTokens": 5,
        "tokenUsed": 15,
    }
    assert len({headers["Idempotency-Key"] for headers in mock.request_headers}) == 1


async def test_a_text_task_that_wants_json_tries_until_it_has_it(server, mock):
    mock.script("Sure!", '```json\n{"a": 1}\n```')
    done = await run(server, chat(type="LLM_TEXT_COMPLETE", prompt="In JSON", jsonOutput=True))
    assert [role for role, _ in said(mock.requests[0])] == ["system", "user"]
    assert "jsonOutput" in done["tasks"][0]["reasonForIncompletion"]
    assert done["output"]["result"] == {"a": 1}


@pytest.mark.parametrize(
    ("inputs", "name"),
    [
        ({"webSearch": True}, "webSearch"),
        ({"messages": [{"role": "user", "media": ["cat.png"]}]}, "media"),
        ({"participants": {"a": "judge"}}, "participants"),
        ({"outputSchema": {"name": "person"}}, "outputSchema"),
    ],
)
async def test_what_cannot_be_honoured_fails_by_name(server, mock, inputs, name):
    [failed] = (await run(server, chat(userInput="Hi", **inputs)))["tasks"]
    assert failed["status"] == "FAILED_WITH_TERMINAL_ERROR"
    assert name in failed["reasonForIncompletion"]


async def test_a_loop_remembers_its_replies_and_its_participants(server, mock):
    mock.script("Draft", "Too long", "Shorter", "Good")
    writer = chat("writer", userInput="Write", participants={"critic": "user"})
    await run(server, loop(2, writer, chat("critic", userInput="${writer.output.result}")))
    assert said(mock.requests[2]) == [
        ("user", "Write"),
        ("assistant", "Draft"),
        ("user", "Too long"),
    ]


async def test_tool_calls_feed_a_dynamic_fork_and_their_results_come_back(server, mock):
    mock.script(calls(("drop", {})), calls(("weather", {"city": "Oslo"})), "Rain")
    fork = task(
        "fork",
        "FORK_JOIN_DYNAMIC",
        {"tasks": "${chat.output.toolCalls}", "inputs": {}},
        dynamicForkTasksParam="tasks",
        dynamicForkTasksInputParamName="inputs",
    )
    tools = task(
        "tools",
        "SWITCH",
        {"why": "${chat.output.finishReason}"},
        evaluatorType="value-param",
        expression="why",
        decisionCases={"TOOL_CALLS": [fork, task("join", "JOIN")]},
    )
    id = await server.start([loop(2, chat(userInput="Oslo?", tools=[{"name": "weather"}]), tools)])
    work = await server.poll("weather")
    assert work["inputData"].items() >= {"city": "Oslo", "method": "weather"}.items()
    await server.report(work, output={"sky": "wet"})
    assert (await server.ended(id))["status"] == "COMPLETED"
    _, asked, answered, _ = mock.requests[-1]["messages"]
    assert asked["tool_calls"][0]["function"]["arguments"] == '{"city":"Oslo"}'
    assert answered["content"] == '{"sky":"wet"}'
