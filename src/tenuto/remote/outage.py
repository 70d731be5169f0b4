"""Backing off while a server is unreachable."""

import logging
import random

log = logging.getLogger(__name__)

FIRST_DELAY_SECONDS = 0.1
LONGEST_DELAY_SECONDS = 5.0


class Outage:
    """Consecutive failures of one activity. Its start and its end are logged, once each."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._delay = 0.0

    def failed(self, error: Exception) -> float:
        """Returns the seconds to wait, with jitter so that workers do not all retry at once."""
        if not self._delay:
            log.warning("Cannot %s, and will keep trying: %s", self._activity, error)
        self._delay = min(self._delay * 2 or FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS)
        return self._delay * random.uniform(0.5, 1)

    def over(self) -> None:
        if self._delay:
            log.info("Able to %s again", self._activity)
        self._delay = 0
