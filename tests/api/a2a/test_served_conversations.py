"""An A2A caller's `contextId` is a conversation."""


async def test_a_new_task_in_a_context_remembers_the_last(agent, mock):
    mock.script("Hello, Ann.", "Ann.")

    first = await agent.send("I am Ann")
    await agent.send("Who am I?", contextId=first["contextId"])

    said = [message["content"] for message in mock.requests[1]["messages"]]
    assert said[-3:] == ["I am Ann", "Hello, Ann.", "Who am I?"]
