"""A streamed chat completion, parsed only when its text is asked for or much has gathered."""

from tenuto.clients.http import TooLargeError
from tenuto.clients.models.openai_reply import Reading, events_in

# Each token comes in some hundred bytes of framing. This bounds a stream that is nothing else.
FRAMING_ALLOWANCE = 8
_BATCH_BYTES = 256 * 1024
_EVENT_ENDS = (b"\n\n", b"\n\r\n", b"\r\r")


class Stream:
    def __init__(self, provider: str, limit: int) -> None:
        self._reading = Reading(provider, streamed=True)
        self._limit = limit
        self._unread = bytearray()
        self._received = 0
        self._next_batch = _BATCH_BYTES

    def add(self, part: bytes) -> None:
        self._unread += part
        self._received += len(part)
        if self._received >= self._next_batch or self._received > self._limit:
            self._next_batch = self._received + _BATCH_BYTES
            self._read_whole_events()
            if (size := self._reading.size + len(self._unread)) > self._limit:
                raise TooLargeError(size, self._limit)
            if self._received > self._limit * FRAMING_ALLOWANCE:
                raise TooLargeError(self._received, self._limit * FRAMING_ALLOWANCE)

    def text(self) -> str:
        self._read_whole_events()
        return self._reading.text()

    def ended(self) -> Reading:
        self._reading.take(events_in(bytes(self._unread)))
        self._unread.clear()
        return self._reading

    def _read_whole_events(self) -> None:
        end = max(self._unread.rfind(mark) for mark in _EVENT_ENDS)
        if end >= 0:
            self._reading.take(events_in(bytes(self._unread[:end])), measure=True)
            del self._unread[: end + 1]
