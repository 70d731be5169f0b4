"""The text of a chat completion that is still arriving. It is parsed only when asked for."""

import re

from tenuto.clients.models.openai_reply import text_in

_WHOLE_EVENTS = re.compile(rb".*\n\r?\n", re.DOTALL)


class Preview:
    def __init__(self) -> None:
        self.received: list[bytes] = []
        self._parts_read = 0
        self._unread = b""
        self._text = ""

    def text(self) -> str:
        self._unread += b"".join(self.received[self._parts_read :])
        self._parts_read = len(self.received)
        if whole := _WHOLE_EVENTS.match(self._unread):
            self._text += text_in(whole.group())
            self._unread = self._unread[whole.end() :]
        return self._text
