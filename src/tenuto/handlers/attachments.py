"""Putting the files that a conversation refers to into the request for a model."""

from msgspec.structs import replace

from tenuto.model.chat import ChatRequest, Message
from tenuto.model.limits import MAX_MEDIA_BYTES
from tenuto.model.media import TEXT, File, ReadFile, read_all, size_of

_LEFT_OUT = "(The files of this message were left out, to make room for newer ones.)"


async def attach(request: ChatRequest, read: ReadFile) -> ChatRequest:
    """Adapters get images and PDFs as data: URIs, so no provider or library fetches anything.

    A conversation may gather more than one request can carry. The newest are then kept.
    """
    places = [at for at, message in enumerate(request.messages) if message.media]
    if not places:
        return request
    messages, room = list(request.messages), MAX_MEDIA_BYTES
    for at in reversed(places):
        files = await read_all(messages[at].media or [], read) if room > 0 else []
        room -= size_of(files)
        fits = files and room >= 0
        messages[at] = _with(messages[at], files if fits else [], "" if fits else _LEFT_OUT)
    return replace(request, messages=messages)


def _with(message: Message, files: list[File], note: str) -> Message:
    """Text goes in as text, which every model takes."""
    documents = [
        f"<document>\n{file.body.decode('utf-8-sig')}\n</document>"
        for file in files
        if file.type == TEXT
    ]
    return replace(
        message,
        message="\n\n".join(filter(None, [*documents, note, message.message])),
        media=[file.data_uri for file in files if file.type != TEXT] or None,
    )
