"""From an API's description to what the model sees and what is sent."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Site

from tenuto.clients.apis import read_description
from tenuto.model.agents import HttpToolConfig, ToolConfig
from tenuto.model.errors import InvalidError
from tenuto.model.parameters import FORM, MULTIPART
from tenuto.model.wire import convert
from tenuto.rules.agents.tool_types.http import HttpTool, http_request
from tenuto.rules.json_schema import schema_for
from tests.rules.agents.test_discovery import api, offered
from tests.support.agents import config, run
from tests.support.mock import calls

BASE = "http://127.0.0.1"
LIST, OBJECT = ["a", "b,c"], {"x": 1, "y": True, "z": None}
OPENAPI, SWAGGER = {"openapi": "3.1.0"}, {"swagger": "2.0"}


def tool(*parameters, top=OPENAPI, path="/p", **operation):
    document = top | {"paths": {path: {"post": {"parameters": parameters, **operation}}}}
    return read_description(json.dumps(document).encode(), BASE, None, {})[0]


def request(listed, arguments, **headers):
    http = convert(listed.request | {"headers": headers}, HttpToolConfig)
    return http_request(http, arguments, {"KEY": "s3cret"}.get, 0)


def written(place, how, value, top=OPENAPI):
    path = "/{q}" if place == "path" else "/"
    sent = request(tool({"name": "q", "in": place} | how, top=top, path=path), {"q": value})
    text = sent["uri"].removeprefix(f"{BASE}/").removeprefix("?")
    return text + "".join(sent["headers"].values()) + (sent["body"] or "")


@pytest.mark.parametrize(
    ("place", "how", "of_list", "of_object"),
    [
        ("query", {}, "q=a&q=b%2Cc", "x=1&y=true"),
        ("query", {"explode": False}, "q=a,b%2Cc", "q=x,1,y,true"),
        ("query", {"allowReserved": True}, "q=a&q=b,c", "x=1&y=true"),
        ("query", {"style": "spaceDelimited"}, "q=a%20b%2Cc", "q=x%201%20y%20true"),
        ("query", {"style": "pipeDelimited"}, "q=a%7Cb%2Cc", "q=x%7C1%7Cy%7Ctrue"),
        ("query", {"style": "deepObject"}, "q%5B0%5D=a&q%5B1%5D=b%2Cc", "q%5Bx%5D=1&q%5By%5D=true"),
        ("path", {}, "a,b%2Cc", "x,1,y,true"),
        ("path", {"explode": True}, "a,b%2Cc", "x=1,y=true"),
        ("path", {"style": "label"}, ".a,b%2Cc", ".x,1,y,true"),
        ("path", {"style": "label", "explode": True}, ".a.b%2Cc", ".x=1.y=true"),
        ("path", {"style": "matrix"}, ";q=a,b%2Cc", ";q=x,1,y,true"),
        ("path", {"style": "matrix", "explode": True}, ";q=a;q=b%2Cc", ";x=1;y=true"),
        ("header", {}, "a,b,c", "x,1,y,true"),
        ("header", {"explode": True}, "a,b,c", "x=1,y=true"),
        (
            "header",
            {"content": {"application/json": {}}},
            '["a","b,c"]',
            '{"x":1,"y":true,"z":null}',
        ),
        ("cookie", {}, "q=a; q=b%2Cc", "x=1; y=true"),
        ("cookie", {"explode": False}, "q=a,b%2Cc", "q=x,1,y,true"),
    ],
)
def test_styles(place, how, of_list, of_object):
    assert [written(place, how, value) for value in (LIST, OBJECT)] == [of_list, of_object]


@pytest.mark.parametrize(
    ("place", "how", "text"),
    [
        ("query", {}, "q=a,1,2"),
        ("query", {"collectionFormat": "ssv"}, "q=a%201,2"),
        ("query", {"collectionFormat": "tsv"}, "q=a%091,2"),
        ("query", {"collectionFormat": "multi"}, "q=a&q=1,2"),
        ("path", {"collectionFormat": "pipes"}, "a%7C1,2"),
        ("header", {"collectionFormat": "pipes"}, "a|1,2"),
        ("formData", {}, "q=a,1,2"),
        ("formData", {"collectionFormat": "multi"}, "q=a&q=1,2"),
    ],
)
def test_collection_formats(place, how, text):
    nested = {"type": "array", "items": {"type": "array"}}
    assert written(place, nested | how, ["a", [1, 2]], SWAGGER) == text


@pytest.mark.parametrize(("style", "value"), [("label", "."), ("simple", [".."]), ("simple", [])])
def test_no_style_leads_to_another_route(style, value):
    listed = tool({"name": "q", "in": "path", "style": style}, path="/a/{q}")
    assert "'q'" in HttpTool(ToolConfig(name="t", config=listed.request)).argument_problem(
        {"q": value}
    )


def test_a_listing_with_no_styles_is_called_as_before():
    stored = {"url": BASE, "method": "PUT", "pathTemplate": "/{id}", "queryParams": ["q"]}
    sent = http_request(convert(stored, HttpToolConfig), {"id": 7, "q": [1, 2], "n": 3}, None, 0)
    assert (sent["uri"], sent["body"]) == (f"{BASE}/7?q=1&q=2", {"n": 3})


def test_one_name_in_several_places():
    listed = tool(*({"name": "id", "in": at} for at in ("header", "query", "path")), path="/{id}")
    sent = request(listed, {"id": 1, "id_query": 2, "id_header": 3})
    assert (sent["uri"], sent["headers"], sent["body"]) == (f"{BASE}/1?id=2", {"id": "3"}, {})


def test_the_tools_own_headers_and_cookies_win():
    listed = tool({"name": "x_key", "in": "header"}, {"name": "c", "in": "cookie"})
    own = {"X-Key": "${KEY}", "cookie": "sid=${KEY}"}
    sent = request(listed, {"x_key": "mine", "c": {"sid": "mine", "a": "1; sid=2"}}, **own)
    assert sent["headers"] == {"X-Key": "s3cret", "cookie": "sid=s3cret; a=1%3B%20sid%3D2"}


async def test_the_model_sets_only_the_headers_that_are_left_to_it(server, mock):
    names = ["X-Page", "x-key", "Authorization", "Host", "Idempotency-Key", "X-Token"]
    description = OPENAPI | {
        "servers": [{"url": "/tool"}],
        "components": {"securitySchemes": {"k": {"in": "header", "name": "X-Token"}}},
        "paths": {"/pets": {"get": {"parameters": [{"name": n, "in": "header"} for n in names]}}},
    }
    mock.script(calls(("get_pets", dict.fromkeys(names, "${KEY}"))), "Done")
    await run(server, config(api(mock, description, headers={"X-Key": "own"})))
    assert list(offered(mock.requests[0])["get_pets"]["properties"]) == ["X-Page"]
    headers = mock.tool_calls[-1]["headers"]
    assert [name for name in headers if headers[name] == "${KEY}"] == ["X-Page"]
    assert headers["X-Key"] == "own"


@pytest.mark.parametrize("kind", [FORM, MULTIPART])
@pytest.mark.parametrize(
    ("encoding", "field"),
    [({}, ("m", '{"k":"é &"}')), ({"m": {"style": "deepObject"}}, ("m[k]", "é &"))],
)
async def test_forms(server, mock, kind, encoding, field):
    forms = []

    async def take(request):
        forms.append((request.content_type, list((await request.post()).items())))
        return web.Response()

    app = web.Application()
    app.router.add_post("/send", take)
    media = {"schema": {"properties": {"m": {"type": "object"}}}, "encoding": encoding}
    paths = {"/send": {"post": {"requestBody": {"content": {kind: media}}}}}
    mock.script(calls(("post_send", {"to": ["a", "b"], "Body": None, "m": {"k": "é &"}})), "Done")
    async with Site(app) as site:
        servers = [{"url": str(site.make_url("/"))}]
        await run(server, config(api(mock, OPENAPI | {"servers": servers, "paths": paths})))
    assert forms == [(kind, [("to", "a"), ("to", "b"), field])]


YAML = b"""
openapi: 3.0.3
paths:
  /a:
    get:
      summary: Lists
      description: Newest first
      parameters:
        - {name: q, in: query, schema: {enum: [NO, off, 12:30, =, null]}}
  /b:
    get:
      parameters: [{$ref: "#/paths/~1a/get/parameters/0"}]
"""


def test_yaml_words_summaries_and_references_into_lists():
    first, second = read_description(YAML, BASE, None, {})
    assert first.description == "Lists\n\nNewest first"
    assert second.input_schema["properties"] == {"q": {"enum": ["NO", "off", "12:30", "=", None]}}


@pytest.mark.parametrize(
    ("text", "cause"), [(b"openapi: 3\npaths: [a", "YAML.*line 2"), (b'{"openapi": "3', "JSON")]
)
def test_a_parse_error_is_shown(text, cause):
    with pytest.raises(InvalidError, match=cause):
        read_description(text, BASE, None, {})


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        ({"const": None, "pattern": "^a", "minLength": 1, "maxLength": 2}, None),
        ({"maxItems": 2, "uniqueItems": True, "default": [1], "multipleOf": 0.5}, None),
        ({"additionalProperties": {"type": "string"}, "exclusiveMaximum": 3}, None),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maxLength": "9", "multipleOf": 0, "example": 1}, {"examples": [1]}),
    ],
)
def test_schema_keywords(given, seen):
    listed = tool({"name": "q", "in": "query", "schema": given})
    assert listed.input_schema["properties"]["q"] == (seen or given)


def test_multiples_are_decimal():
    cents = schema_for({"multipleOf": 0.01})
    assert [cents.problem(value) for value in (19.99, 0.07, -4.35, 3, 1e308, "a")] == [None] * 6
    assert "not a multiple" in cents.problem(19.991)
