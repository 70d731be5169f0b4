"""Detecting a stalled reply, which sends only keep-alives."""

import re
import time

LONGEST_STALL_SECONDS = 600

# The start of any line but a blank one, an event stream's comment or label, or a vendor's ping.
_CONTENT = re.compile(
    rb'^[ \t]*(?!:|event:|id:|retry:|data: ?\{\s*"type": ?"(?:ping|keepalive)")\S', re.MULTILINE
)


class Progress:
    """Pings defeat a socket's own read timeout, so this is shown each part as it arrives."""

    def __init__(self) -> None:
        self._last_part = b""
        self._since = time.monotonic()

    def note(self, part: bytes) -> None:
        """Raises `TimeoutError` after a stall. Some gateways ping by repeating an empty chunk."""
        now = time.monotonic()
        if part != self._last_part and _CONTENT.search(part):
            self._last_part, self._since = part, now
        elif now - self._since > LONGEST_STALL_SECONDS:
            raise TimeoutError
