"""Reading executions' revisions from a shared database. Concurrent reads share one query."""

import asyncio

from tenuto.engine.background import Background
from tenuto.store.protocol import Peers


class Revisions:
    def __init__(self, peers: Peers, background: Background) -> None:
        self._peers = peers
        self._background = background
        self._asked: list[tuple[str, asyncio.Future[int]]] = []
        self._busy = False

    def of(self, execution_id: str) -> asyncio.Future[int]:
        """As of now or later, and never earlier. 0 if there is no such execution."""
        answer: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._asked.append((execution_id, answer))
        if not self._busy:
            self._busy = True
            self._background.spawn(self._drain())
        return answer

    async def _drain(self) -> None:
        try:
            while self._asked:
                asked, self._asked = self._asked, []
                await self._answer(asked)
        finally:
            self._busy = False

    async def _answer(self, asked: list[tuple[str, asyncio.Future[int]]]) -> None:
        try:
            found = await self._peers.revisions([execution_id for execution_id, _ in asked])
            for execution_id, answer in asked:
                if not answer.done():
                    answer.set_result(found.get(execution_id, 0))
        except Exception as error:
            for _, answer in asked:
                if not answer.done():
                    answer.set_exception(error)
        finally:
            for _, answer in asked:
                answer.cancel()  # only if the node stopped during the query
