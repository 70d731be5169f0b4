"""Finding the rate that a provider allows, from its refusals alone.

Until a call is refused, none waits. From then on calls leave a queue at even intervals. The first
rate is what the provider accepted in the second before it refused. The rate grows with each call,
slowly at first, and is cut at each further refusal. So nodes that share a quota each find their
part of it, with no word between them.
"""

from collections import deque
from dataclasses import dataclass

_PAUSE_SECONDS = 1.0  # after a first refusal that names no time
_SAMPLE_SECONDS = 1.0
_SLOWEST_RATE = 0.2
_CUT = 0.8
_CUT_IF_NONE_ACCEPTED = 0.5
# The rate doubles after this many seconds' worth of calls, but no fewer calls than this.
_DOUBLING_SECONDS = 10
_DOUBLING_CALLS = 16
_MEMORY_SECONDS = 60


@dataclass(slots=True)
class Sent:
    at: float
    cuts: int  # how often the rate had been cut by then
    refused: bool = False


class Pace:
    """Times are seconds on any one clock."""

    def __init__(self) -> None:
        self.next_at = 0.0  # when the next call may go
        self.answers = 0
        self._limited = False
        self._rate = 0.0  # as the last cut left it; 0 until it has been worked out
        self._cuts = 0
        self._sent = 0  # since the last cut
        self._returning = 0  # refused calls that have yet to be answered
        self._forget_at = 0.0
        self._recent: deque[Sent] = deque()

    def send(self, now: float) -> Sent:
        sent = Sent(now, self._cuts)
        if self._limited:
            # Only now have the refusals of the first burst come in.
            self._rate = self._rate or max(sum(not each.refused for each in self._recent), 1)
            self._sent += 1
            growth = self._sent / max(self._rate * _DOUBLING_SECONDS, _DOUBLING_CALLS)
            interval = 1 / (self._rate * (1 + growth**2))
            self.next_at = max(self.next_at, now - interval / 2) + interval  # timers run late
        else:
            self._recent.append(sent)
            while self._recent[0].at < now - _SAMPLE_SECONDS:
                self._recent.popleft()
        return sent

    def refuse(self, sent: Sent, now: float, pause: float, returns_in: float) -> None:
        """No call is to go for `pause` seconds, and this one is back after `returns_in`."""
        sent.refused = True
        self._returning += 1
        self._forget_at = max(self._forget_at, now + returns_in + _MEMORY_SECONDS)
        if sent.cuts == self._cuts:  # calls that were in flight together make one cut
            pause = max(pause, self._cut())
        self.next_at = max(self.next_at, now + pause)

    def _cut(self) -> float:
        """Returns the least pause."""
        sent, self._sent = self._sent, 0
        self._cuts += 1
        if not self._limited:
            self._limited, self._rate = True, 0
            return _PAUSE_SECONDS
        growth = sent / max(self._rate * _DOUBLING_SECONDS, _DOUBLING_CALLS)
        factor = _CUT if sent > 1 else _CUT_IF_NONE_ACCEPTED
        self._rate = max(self._rate * (1 + growth**2) * factor, _SLOWEST_RATE)
        return 1 / self._rate

    def answer(self, sent: Sent, now: float, queued: bool) -> None:
        """The pace ends once the queue is empty, and no refused call is still to come back."""
        self.answers += 1
        if self._limited and sent.cuts == self._cuts:
            self._returning -= 1
            if not queued and (self._returning <= 0 or now > self._forget_at):
                self._limited, self._returning, self.next_at = False, 0, 0
                self._recent.clear()

    def is_stale(self, now: float) -> bool:
        return now > max(self._forget_at, self.next_at)
