"""Real LangGraph graphs, through the official SDK."""

import pytest

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


@pytest.fixture
def sdk(frameworks_sdk):
    return frameworks_sdk


async def test_forks_sends_a_loop_and_a_subgraph_end_in_langgraphs_own_state(program):
    result, expected = await program("graphs.essay")
    assert result["status"] == "COMPLETED", result
    assert result["output"]["state"] == expected
    assert expected["lengths"] == [2, 2, 5]
    assert expected["log"] == ["noted", "polished 1", "polished 2"]


async def test_messages_from_the_model_and_from_a_person_add_up(program, mock):
    mock.script("Hello", "Bye")
    result = await program("graphs.chat")
    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "Bye")
    said = [(message["role"], message["content"]) for message in mock.requests[1]["messages"]]
    assert said == [
        ("system", "Be brief."),
        ("user", "Hi"),
        ("assistant", "Hello"),
        ("user", "And?"),
    ]


async def test_a_graph_with_a_checkpointer_runs_whole_in_its_worker(program):
    result = await program("graphs.remembering")
    assert (result["status"], result["output"]["result"]) == ("COMPLETED", "Seen 1")
