"""A run moves between wire formats in the middle of its tool calls."""

import pytest

from tests.api.test_traces import collector  # noqa: F401
from tests.support.agents import config, http, results, run
from tests.support.mock import calls, failure, reply
from tests.support.servers import Server
from tests.support.wires.anthropic import Anthropic
from tests.support.wires.gemini import FOREIGN, Gemini
from tests.support.wires.vendor import Turn

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:Model .* is deprecated")]


def looks(thought, *numbers):
    return Turn(calls=tuple(("look", {"n": n}) for n in numbers), thought=thought)


async def test_each_format_gets_the_whole_history_and_only_its_own_thinking(
    sqlite_db,
    mock,
    collector,  # noqa: F811
):
    async with Anthropic() as claude, Gemini() as gemini:
        # A refusal moves one call and marks no outage, so each turn tries the models in order.
        no = failure(400)
        opening = reply(calls(("look", {"n": 1})).message | {"reasoning_content": "By GPT"})
        mock.script(opening, failure(503))
        down = True
        mock.brain = lambda: no if down else "Done"

        async def last_turn(body):
            nonlocal down
            down = False
            return claude.invalid("No")

        claude.script(
            looks("By Claude", 2, 3),
            *[claude.invalid("No") for _ in range(2)],
            looks("", 7),
            last_turn,
        )
        gemini.script(looks("By Gemini", 4, 5), looks("By Gemini", 6), gemini.overloaded())
        agent = config(
            http(mock, "look"),
            model="openai/first",
            fallbackModels=[claude.model, gemini.model],
            thinkingConfig={"enabled": True, "budgetTokens": 2048},
        )
        env = mock.env | claude.env | gemini.env
        async with Server(sqlite_db, env, otlp_endpoint=collector.url) as server:
            status = await run(server, agent)
        assert claude.violations + gemini.violations == []
    assert status["status"] == "COMPLETED"
    assert sorted(call["body"]["n"] for call in mock.tool_calls) == [*range(1, 8)]
    assert [len(claude.results(each)) for each in claude.requests[:4]] == [1, 3, 5, 6]
    assert [len(gemini.results(each)) for each in gemini.requests] == [3, 5, 7]
    assert len(results(mock.requests[-1])) == 7
    assert gemini.signatures(gemini.requests[1]) == [FOREIGN, FOREIGN, next(iter(gemini.signed))]
    for own, provider in (("By GPT", mock), ("By Claude", claude), ("By Gemini", gemini)):
        others = {"By GPT", "By Claude", "By Gemini"} - {own}
        assert not any(thought in str(provider.requests) for thought in others)
    answered = [s.name for s in collector.spans if s.name.startswith("chat") and not s.failed]
    names = ["first", "claude-sonnet-4-5", "gemini-3-flash-preview"]
    assert sorted(answered) == sorted(f"chat {name}" for name in names * 2)
