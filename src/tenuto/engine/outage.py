"""What the log says of a failing database: one line when it begins, and one when it is over."""

import logging
import time

from tenuto.model.errors import UnavailableError

log = logging.getLogger(__name__)

# Longer than the wait between two tries. A full disk may take a small write and refuse the next.
QUIET_SECONDS = 5.0


class Outage:
    def __init__(self) -> None:
        self._last_failure: float | None = None

    @property
    def is_fresh(self) -> bool:
        """It lapses without a good write, which a node that is sent no requests may never make."""
        last = self._last_failure
        return last is not None and time.monotonic() - last < QUIET_SECONDS

    def note_failure(self, error: UnavailableError) -> None:
        if self._last_failure is None:
            log.error("%s. Writes are refused, and runs wait, until it works again", error)
        self._last_failure = time.monotonic()

    def note_write(self) -> None:
        if self._last_failure is not None and time.monotonic() - self._last_failure > QUIET_SECONDS:
            log.info("The database works again")
            self._last_failure = None
