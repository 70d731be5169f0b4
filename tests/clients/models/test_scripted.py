import json

from tenuto.clients.models import scripted
from tenuto.model.chat import ChatRequest, Message, ToolSpec


async def ask(messages, *tools):
    return await scripted.complete(ChatRequest("scripted", "any", messages, list(tools)), "key")


async def test_with_no_tools_it_says_what_it_is():
    answer = await ask([Message("system", "Be brief"), Message("user", "Hello")])
    assert answer.message.message == 'I am a scripted model, not a real one. You said: "Hello"'


async def test_each_tool_is_called_once_and_then_summed_up():
    history, tools = [Message("user", "Go")], [ToolSpec("look"), ToolSpec("pay")]
    for name, result in [("look", '{"response": {"body": {"total": 5}}}'), ("pay", "Paid")]:
        answer = await ask(history, *tools)
        [call] = answer.message.tool_calls
        assert (call.name, call.arguments, answer.finish_reason) == (name, "{}", "TOOL_CALLS")
        history += [answer.message, Message("tool", result, tool_call_id=call.task_reference_name)]
    answer = await ask(history, *tools)
    assert answer.message.message == "The tools reported:\n- look: total: 5\n- pay: Paid"
    assert answer.finish_reason == "STOP"


async def test_arguments_come_from_the_schema():
    cases = {
        "example": ({"examples": ["e"], "default": "d", "enum": ["x"]}, "e"),
        "default": ({"default": "d", "enum": ["x"]}, "d"),
        "enum": ({"type": "string", "enum": ["x"]}, "x"),
        "text": ({"type": "string"}, "Go"),
        "count": ({"type": ["integer", "null"]}, 1),
        "flag": ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, True),
        "tree": ({"$ref": "#/$defs/Tree"}, {"next": None}),
        "nonsense": (7, "Go"),
    }
    schema = {
        "properties": {name: field for name, (field, _) in cases.items()},
        "$defs": {"Tree": {"properties": {"next": {"$ref": "#/$defs/Tree"}}}},
    }
    answer = await ask([Message("user", "Go")], ToolSpec("tool", input_schema=schema))
    arguments = json.loads(answer.message.tool_calls[0].arguments)
    assert arguments == {name: value for name, (_, value) in cases.items()}
