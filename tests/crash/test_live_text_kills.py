"""Live text from real processes, with the one that writes it killed in mid-sentence."""

import pytest

from tests.support.agents import config, start
from tests.support.live_text import Dictation, Screen
from tests.support.servers import ServerProcess

pytestmark = pytest.mark.full


async def test_a_reader_ends_with_exactly_the_answer(any_db, mock):
    mock.script(Dictation("Coffee is"), second := Dictation("Tea is"))
    async with ServerProcess(any_db, mock.env) as server:
        screen = await Screen(await start(server, config())).connect(server)
        await screen.shows("Coffee is")
        await server.restart()
        await (await screen.connect(server)).shows("Tea is")
        second.say(" best")
        second.end()
        assert await screen.answer() == "Tea is best"


async def test_another_node_relays_the_text_and_withdraws_it(postgres_db, mock):
    long = "Coffee \x01 é " * 1500  # more than one NOTIFY holds
    mock.script(first := Dictation(long), second := Dictation("Tea is"))
    async with (
        ServerProcess(postgres_db, mock.env) as writer,
        ServerProcess(postgres_db, mock.env) as other,
    ):
        id = await start(writer, config())
        await first.reached.wait()
        screen = await Screen(id).connect(other)
        await screen.shows(long)
        first.say("is")
        await screen.shows(f"{long}is")
        await writer.halt()
        await screen.shows("Tea is")
        second.end()
        assert await screen.answer() == "Tea is"
        assert len(screen.of_type("text_withdrawn")) == 1
