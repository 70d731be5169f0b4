"""File parts become an agent's `media`."""

from base64 import b64encode

from tests.support.media import PDF, PNG, data_uri, files_in


def parts(caller):
    content = b64encode(PNG).decode()
    if caller.v1:
        return [{"raw": content, "mediaType": "image/png"}, {"url": data_uri(PDF)}]
    files = [{"bytes": content, "mimeType": "image/png"}, {"uri": data_uri(PDF)}]
    return [{"kind": "file", "file": file} for file in files]


async def test_files_start_an_agent_and_nothing_else(agent, order, mock):
    mock.script("Seen.")
    task = await agent.send(parts=parts(agent))

    assert files_in(mock.requests[0]) == [PNG, PDF]
    answer = agent.message(parts=parts(agent), taskId=task["id"])
    assert await agent.code("send", message=answer) == -32005
    assert await order.code("send", message=order.message(parts=parts(order))) == -32005
