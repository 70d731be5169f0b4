"""Masks hide secrets, leave the file's structure alone, and make no difference in a replay."""

import json
from urllib.parse import quote

from tenuto.rules.replay.comparison import are_alike
from tests.support.agents import config, http, run
from tests.support.mock import calls
from tests.support.recordings import exported, replay


async def same_again(server, mock, tool, arguments, **request):
    mock.script(calls(("look", arguments)), "Done")
    agent, before = config(tool, instructions="Look"), len(mock.tool_calls)
    document = await exported(server, (await run(server, agent, **request))["executionId"])
    assert len(mock.tool_calls) == before + 1
    for agents in ([], [agent]):
        difference = (await replay(document, *agents)).difference
        assert not difference, (arguments, difference.summary, difference.diff())
    return document


async def test_a_masked_argument_is_the_same_however_it_is_sent(server, mock):
    mock.tools["look"] = lambda _: {"found": 1}
    get = http(mock, "look", method="GET")
    strict = {"properties": {"page_token": {"type": "string", "pattern": "^[a-z]{12}$"}}}
    for tool, token in [
        (get, "abcdefghijkl"),
        (get, "a+b/c d==é&efgh"),
        (get, 987654321987),
        (get | {"inputSchema": strict}, "abcdefghijkl"),
        (http(mock, "look"), 'quoted"and\\slashed'),
    ]:
        document = await same_again(server, mock, tool, {"page_token": token})
        for spelling in (json.dumps(token).strip('"'), quote(str(token), safe="")):
            assert spelling not in json.dumps(document)


async def test_a_secret_that_is_a_word_of_the_file_leaves_it_whole(server, mock):
    words = "COMPLETED LLM_CHAT_COMPLETE assistant messages instructions definition finishReason"
    for word in [*words.split(), "helper_llm", "toolCalls", "http_request", "response", "password"]:
        arguments = {"password": word, "secret": word}
        document = await same_again(server, mock, http(mock, "look"), arguments)
        tasks = document["runs"][0]["tasks"]
        assert (tasks[0]["ref"], tasks[0]["answer"]["status"]) == ("helper_llm__1", "COMPLETED")
        assert tasks[1]["request"]["input"]["http_request"]["body"]["secret"] == "[masked]"
        assert f'secret":"{word}' not in json.dumps(document).replace("\\", "").replace(" ", "")


async def test_a_starts_state_stays_out_of_the_file(server, mock):
    document = await same_again(server, mock, http(mock, "look"), {}, state={"who": "c-7041"})
    assert "c-7041" not in json.dumps(document)


def test_a_mask_hides_no_change_beside_it():
    assert are_alike("?a=[masked]&b=1", "?a=%5Bmasked%5D&b=1")
    assert not are_alike("?a=[masked]&b=1", "?a=%5Bmasked%5D&b=2")
    assert not are_alike("Use [masked]", "Use [masked] twice")
