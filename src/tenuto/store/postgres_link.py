"""Connections to PostgreSQL. They open on first use, and again after the server has been away."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import asyncpg

from tenuto.model.errors import InvalidError, UnavailableError

if TYPE_CHECKING:
    Connection = asyncpg.Connection[asyncpg.Record]
else:
    Connection = asyncpg.Connection

_SETTINGS = {
    "application_name": "tenuto",
    "jit": "off",
    "idle_in_transaction_session_timeout": "5s",  # a frozen node must not keep its locks
}
_BAD_VALUE = (asyncpg.CharacterNotInRepertoireError, asyncpg.ProgramLimitExceededError)
_AWAY = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.PostgresSystemError,
    asyncpg.TransactionRollbackError,
    asyncpg.InvalidTransactionStateError,
)


class Link:
    def __init__(
        self,
        url: str,
        size: int = 1,
        seconds: float | None = 30,
        prepare: Callable[[Connection], Awaitable[None]] | None = None,
    ) -> None:
        self._url, self._seconds, self._prepare = url, seconds, prepare
        self._turns = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._closed = False

    async def rows(self, statement: str, *values: object) -> list[Any]:
        async with self.connection() as connection:
            return await connection.fetch(statement, *values)

    async def value(self, statement: str, *values: object) -> Any:
        async with self.connection() as connection:
            return await connection.fetchval(statement, *values)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        async with self._turns:
            connection = await self._take()
            try:
                yield connection
            except _BAD_VALUE as error:
                raise InvalidError(f"PostgreSQL cannot hold this name or id: {error}") from error
            except _AWAY as error:
                connection.terminate()
                raise _unavailable(error) from error
            finally:
                self._idle.append(connection)
                if self._closed:
                    self.close()

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().terminate()

    async def _take(self) -> Connection:
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        try:
            return await self._connect()
        except (*_AWAY, asyncpg.PostgresError) as error:
            raise _unavailable(error) from error

    async def _connect(self) -> Connection:
        connection = await asyncpg.connect(
            self._url, timeout=5, command_timeout=self._seconds, server_settings=_SETTINGS
        )
        try:
            if self._prepare:
                await self._prepare(connection)
        except BaseException:
            connection.terminate()
            raise
        return connection


def _unavailable(error: Exception) -> UnavailableError:
    return UnavailableError(f"The database failed: {str(error) or type(error).__name__}")
