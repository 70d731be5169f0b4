"""Images in an MCP tool's result, on their way to the model."""

import json
from base64 import b64encode

import pytest
from aiohttp import web

from tenuto.model.chat import Message
from tenuto.model.usage import unanswered
from tests.support import agents
from tests.support.mcp_tools import mcp
from tests.support.mock import calls, failure

PNG = b64encode(b"\x89PNG\r\n\x1a\n" + b"pixels" * 9).decode()
LOOK = ("look", {})


def camera(mock, *images, **fields):
    tool = mcp(mock, "look")
    listing = mock.tools["mcp"]

    async def serve(request):
        asked = await request.json()
        if asked["method"] != "tools/call":
            return await listing(request)
        content = [{"type": "image", "data": data, "mimeType": "image/jpeg"} for data in images]
        return web.json_response({"id": asked["id"], "result": {"content": content}})

    mock.tools["mcp"] = serve
    return agents.config(tool | fields)


def shown(request):
    return json.dumps(request).count(f"data:image/png;base64,{PNG}")


async def test_good_images_follow_the_round_within_the_limit(server, mock):
    mock.script(calls(LOOK, LOOK), "Done")
    done = await agents.run(server, camera(mock, "!", "AA==", *[PNG] * 11))
    *_, first, second, images = mock.requests[1]["messages"]
    assert [m["role"] for m in (first, second, images)] == ["tool", "tool", "user"]
    assert shown(images) == shown(mock.requests[1]) == 20
    assert "(4 of this" in first["content"]
    assert "(2 of this" in second["content"]
    assert json.dumps(await server.workflow(done["executionId"])).count(PNG) == 22


@pytest.mark.parametrize("refusal", [failure(400), failure(500, "image input is not supported")])
async def test_a_model_that_refuses_images_is_asked_with_fewer(server, mock, refusal):
    mock.script(calls(LOOK), calls(LOOK), refusal, refusal, "Done")
    assert (await agents.run(server, camera(mock, PNG)))["status"] == "COMPLETED"
    assert list(map(shown, mock.requests)) == [0, 1, 2, 1, 0]
    assert "cannot be shown" in agents.last_said(mock.requests[-1])


async def test_a_blocked_result_shows_no_image(server, mock):
    guardrail = {"name": "no", "guardrailType": "regex", "position": "output", "onFail": "retry"}
    mock.script(calls(LOOK), "Done")
    await agents.run(server, camera(mock, PNG, guardrails=[guardrail | {"patterns": ["image"]}]))
    assert agents.results(mock.requests[1])[0]["blocked"]
    assert PNG not in json.dumps(mock.requests)


def test_an_image_is_not_estimated_as_text():
    given = {"messages": [Message("tool", media=["A" * 1_000_000])]}
    assert 1500 <= unanswered(given).prompt_tokens < 1600
