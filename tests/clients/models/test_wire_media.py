"""Files in each vendor's own wire format."""

import json
from base64 import b64encode, urlsafe_b64encode

import pytest

from tests.support import agents
from tests.support.media import PDF, PNG, data_uri
from tests.support.wires.anthropic import Anthropic
from tests.support.wires.gemini import Gemini
from tests.support.wires.responses import Responses
from tests.support.wires.vendor import Turn

pytestmark = pytest.mark.full


@pytest.fixture(params=[Anthropic, Gemini, Responses])
async def mock(request):
    async with request.param() as mock:
        yield mock


async def test_an_image_and_a_pdf_are_sent_inline(server, mock):
    mock.script(Turn("Seen."))
    agent = agents.config(model=mock.model)
    status = await agents.run(server, agent, media=[data_uri(PNG), data_uri(PDF)])

    assert status["status"] == "COMPLETED", status
    sent = json.dumps(mock.requests[0])
    for body, media_type in ((PNG, "image/png"), (PDF, "application/pdf")):
        assert media_type in sent
        assert any(encoded(body).decode() in sent for encoded in (b64encode, urlsafe_b64encode))
