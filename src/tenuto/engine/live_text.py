"""The text of model calls in flight, on its way to readers on any node. None of it is stored.

A call only says where its text can be had. Nobody fetches it until its tree has a reader, and then
once a tick, however many tokens have come. Pieces travel as notifications, and may be lost:
a reader that finds a gap asks for everything again.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from tenuto.engine.background import Background
from tenuto.engine.notifications import Notifications, parse_topic, text_written
from tenuto.model.chat import TextSoFar
from tenuto.model.codec import encode, whole_characters

_TICK_SECONDS = 0.05
_RENEW_SECONDS = 1.0
_INTEREST_SECONDS = 10.0
_PIECE_CHARS = 1000  # fits a NOTIFY even if every one is escaped
_PIECE, _WANTED, _WANTED_AGAIN = "text-piece", "text-wanted", "text-wanted-again"


class Attempt(NamedTuple):
    """One claim on a model task. Within a run, a later one sorts higher."""

    execution_id: str
    seq: int
    fence: int


class _Piece(NamedTuple):
    root_id: str
    attempt: Attempt
    offset: int
    text: str


def _split(piece: _Piece) -> Iterator[_Piece]:
    for at in range(0, len(piece.text), _PIECE_CHARS):
        yield piece._replace(offset=piece.offset + at, text=piece.text[at : at + _PIECE_CHARS])


@dataclass
class _Call:
    so_far: TextSoFar
    sent: int = 0


@dataclass(eq=False)
class Reader:
    """What one stream has heard of each run's latest attempt."""

    heard: dict[str, tuple[Attempt, str]] = field(default_factory=dict)
    news: set[str] = field(default_factory=set)  # the runs that have said more
    has_gap: bool = True  # a new reader has missed the earlier text
    turns: asyncio.Lock = field(default_factory=asyncio.Lock)  # shared by the readers of a tree

    def text_of(self, attempt: Attempt) -> str:
        latest, text = self.heard.get(attempt.execution_id, (attempt, ""))
        return text if latest == attempt else ""

    def take(self, piece: _Piece, joined: dict[str, str]) -> None:
        """`joined` has what other readers made of their text with this piece, to share one copy."""
        attempt, text = piece.attempt, self.text_of(piece.attempt)
        if attempt < self.heard.get(attempt.execution_id, (attempt, ""))[0]:
            return  # from a node that has yet to learn that it lost its claim
        if piece.offset > len(text):
            self.has_gap = True
        else:
            if text not in joined:
                joined[text] = text + piece.text[len(text) - piece.offset :]
            self.heard[attempt.execution_id] = attempt, joined[text]
            self.news.add(attempt.execution_id)


class LiveText:
    def __init__(self, notifications: Notifications, background: Background) -> None:
        self._notifications, self._background = notifications, background
        # All by the id of a tree's root.
        self._calls: dict[str, dict[Attempt, _Call]] = {}
        self._readers: dict[str, set[Reader]] = {}
        self._wanted_elsewhere_until: dict[str, float] = {}
        self._ticking = False

    def offer(self, root_id: str, attempt: Attempt, so_far: TextSoFar) -> None:
        """The offer stands for as long as the effect that makes it."""

        def retract(_effect: object) -> None:
            calls = self._calls.get(root_id, {})
            calls.pop(attempt, None)
            if not calls:
                self._calls.pop(root_id, None)

        self._calls.setdefault(root_id, {})[attempt] = _Call(so_far)
        if effect := asyncio.current_task():
            effect.add_done_callback(retract)

    @contextmanager
    def reading(self, root_id: str) -> Iterator[Reader]:
        other = next(iter(self._readers.get(root_id, ())), None)
        reader = Reader(turns=other.turns) if other else Reader()
        self._readers.setdefault(root_id, set()).add(reader)
        self._ask_for(root_id)
        self._keep_ticking()
        try:
            yield reader
        finally:
            self._readers[root_id].remove(reader)
            if not self._readers[root_id]:
                del self._readers[root_id]

    def hear(self, topic: str) -> None:
        """Take a notification from another node."""
        kind, subject = parse_topic(topic)
        if kind == _PIECE and self._readers:
            self._hand_out(msgspec.json.decode(subject, type=_Piece))
        elif kind in (_WANTED, _WANTED_AGAIN):
            self._wanted_elsewhere_until[subject] = time.monotonic() + _INTEREST_SECONDS
            if kind == _WANTED_AGAIN:
                self._rewind(subject)
            self._keep_ticking()

    def _keep_ticking(self) -> None:
        if not self._ticking:
            self._ticking = True
            self._background.spawn(self._tick())

    async def _tick(self) -> None:
        renewed = time.monotonic()
        try:
            while (
                self._readers or self._wanted_elsewhere_until
            ) and not self._notifications.closing:
                for root_id in self._calls.keys() & {*self._readers, *self._wanted_elsewhere_until}:
                    self._send_news(root_id)
                if time.monotonic() - renewed > _RENEW_SECONDS:
                    renewed = time.monotonic()
                    self._renew_interest(renewed)
                await asyncio.sleep(_TICK_SECONDS)
        finally:
            self._ticking = False

    def _renew_interest(self, now: float) -> None:
        theirs = self._wanted_elsewhere_until.items()
        self._wanted_elsewhere_until = {root_id: until for root_id, until in theirs if until > now}
        for root_id in self._readers:
            self._ask_for(root_id)

    def _ask_for(self, root_id: str) -> None:
        behind = [reader for reader in self._readers[root_id] if reader.has_gap]
        for reader in behind:
            reader.has_gap = False
        if behind:
            self._rewind(root_id)
        self._tell_others([f"{_WANTED_AGAIN if behind else _WANTED} {root_id}"])

    def _rewind(self, root_id: str) -> None:
        for call in self._calls.get(root_id, {}).values():
            call.sent = 0

    def _send_news(self, root_id: str) -> None:
        pieces: list[_Piece] = []
        for attempt, call in self._calls[root_id].items():
            # A broken character at the end may yet get its other half.
            text = whole_characters(call.so_far()).rstrip("\N{REPLACEMENT CHARACTER}")
            if more := text[call.sent :]:
                pieces.append(_Piece(root_id, attempt, call.sent, more))
            call.sent = len(text)
        for piece in pieces:
            self._hand_out(piece)
        if pieces and root_id in self._wanted_elsewhere_until:
            parts = (part for piece in pieces for part in _split(piece))
            self._tell_others(f"{_PIECE} {encode(part).decode()}" for part in parts)

    def _hand_out(self, piece: _Piece) -> None:
        joined: dict[str, str] = {}
        for reader in self._readers.get(piece.root_id, ()):
            reader.take(piece, joined)
        self._notifications.send([text_written(piece.root_id)])

    def _tell_others(self, topics: Iterable[str]) -> None:
        if self._notifications.relay:
            self._notifications.relay(topics)
