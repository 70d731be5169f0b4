"""The SDK's sequential and parallel teams."""

import pytest

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


def told(mock):
    return [[message["content"] for message in request["messages"]] for request in mock.requests]


@pytest.mark.parametrize("gate", ["text", "function"])
async def test_a_pipeline_runs_until_its_gate_stops_it(program, mock, gate):
    mock.script("Try Oslo.", "I found nothing.")

    result = await program("pipelines.pipeline", gate=gate)

    assert result["output"]["result"] == "I found nothing."
    assert result["token_usage"]["total_tokens"] == 30
    assert told(mock) == [
        ["Be the editor.", "News?"],
        ["Be the scout.", "News?\n\nPrevious agent output:\nTry Oslo."],
    ]


async def test_a_panel_with_a_deployed_member(program, mock):
    mock.brain = lambda request: "No." if "optimist" in str(request) else "Yes."

    result = await program("pipelines.panel")

    assert result["output"]["subResults"] == {"optimist": "No.", "pessimist": "Yes."}
    assert sorted(told(mock)) == [["Be the optimist.", "Rain?"], ["Be the pessimist.", "Rain?"]]
