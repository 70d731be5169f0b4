"""Tools as a provider sees them, and calls as the tools get them."""

import json

import pytest
from jsonschema import Draft202012Validator

from tenuto.clients.models.tool_fitting import FittedTools
from tenuto.model.chat import ChatReply, ChatRequest, Message, ToolCall, ToolSpec
from tests.support import tool_rules

TEXT = {"type": "string"}


def having(properties, **more):
    return {"type": "object", "properties": properties, **more}


def calling(name, arguments):
    return Message("assistant", "", [ToolCall("1", name, json.dumps(arguments))])


def call_in(message):
    [call] = message.tool_calls
    return call.name, json.loads(call.arguments)


def round_trip(tools, name, arguments, wire="chat"):
    """The request that the provider gets, with this call last in its history."""
    request = ChatRequest("p", "m", [Message("user", "Go"), calling(name, arguments)], tools)
    fitted = FittedTools(request, wire)
    reply = fitted.restored(ChatReply(fitted.request.messages[-1], "TOOL_CALLS"))
    assert call_in(reply.message) == (name, arguments)
    return fitted.request


@pytest.mark.parametrize(
    ("schema", "own", "sent"),
    [
        (
            having({"page[size]": TEXT, "page_size": TEXT}, required=["page[size]"]),
            {"page[size]": "a", "page_size": "b"},
            {"page_size_2": "a", "page_size": "b"},
        ),
        (
            having({"$filter": TEXT, "data": {"type": "object"}}),
            {"$filter": "a", "data": {"filter": 2**53 + 1, "$filter": 2}},
            {"filter": "a", "data": {"filter": 2**53 + 1, "$filter": 2}},
        ),
        (
            having({"$or": {"type": "array", "items": {"$ref": "#"}}, "any": {"type": "array"}}),
            {"$or": [{"$or": []}]},
            {"or": [{"or": []}]},
        ),
        (
            having({"a b": having({"@id": TEXT}), "c": {"$ref": "#/properties/a%20b"}}),
            {"c": {"@id": "x"}},
            {"c": {"id": "x"}},
        ),
        (
            {
                "anyOf": [
                    having({"$id": TEXT}, required=["$id"]),
                    having({"n": TEXT}, required=["n"]),
                ]
            },
            {"$id": "x"},
            {"id": "x"},
        ),
        (
            {
                "allOf": [{"$ref": "#/$defs/A"}],
                "$defs": {"A": having({"名": TEXT}, required=["名"])},
            },
            {"名": "x"},
            {"key": "x"},
        ),
        (having({"k" * 70: TEXT}), {"k" * 70: "x"}, {"k" * 56: "x"}),
    ],
)
def test_a_schema_is_made_fit_and_its_arguments_come_back(schema, own, sent):
    request = round_trip([ToolSpec("find", "", schema)], "find", own)
    fitted = request.tools[0].input_schema
    assert call_in(request.messages[-1]) == ("find", sent)
    assert sent.keys() <= fitted["properties"].keys()
    Draft202012Validator(fitted).validate(sent)
    assert not list(tool_rules.openai_problems([{"name": "find", "parameters": fitted}]))
    assert not list(tool_rules.anthropic_problems([{"name": "find", "input_schema": fitted}]))


def test_gemini_gets_identifiers():
    tools = [ToolSpec("2fa", "", having({"x-code": TEXT}))]
    request = round_trip(tools, "2fa", {"x-code": "1"}, "gemini")
    assert request.tools[0].name == "_2fa"
    assert call_in(request.messages[-1]) == ("_2fa", {"x_code": "1"})


@pytest.mark.parametrize(
    ("wire", "count", "offered"),
    [("chat", 128, 128), ("chat", 129, 128), ("gemini", 600, 512), ("anthropic", 600, 600)],
)
def test_every_tool_can_be_called_past_a_providers_limit(wire, count, offered):
    tools = [ToolSpec(f"t{n}", "", having({"$q": TEXT})) for n in range(count)]
    request = round_trip(tools, tools[-1].name, {"$q": "x"}, wire)
    names = [tool.name for tool in request.tools]
    assert len(names) == offered
    assert call_in(request.messages[-1])[0] in names
    assert all(t.name in names or f'"{t.name}"' in request.messages[0].message for t in tools)
