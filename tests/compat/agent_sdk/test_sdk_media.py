"""The SDK's `media`."""

import pytest

from tests.support.media import PDF, PNG, data_uri, files_in

pytestmark = [pytest.mark.full, pytest.mark.asyncio(loop_scope="session")]


async def test_files_reach_the_model_once_in_each_turn_of_a_session(program, mock):
    mock.script("A cat.", "Black.")

    assert await program("media.show_then_ask", media=[data_uri(PNG), data_uri(PDF)]) == "Black."

    assert [files_in(request) for request in mock.requests] == [[PNG, PDF]] * 2
