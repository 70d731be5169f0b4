"""Setting up a server's or a worker's process: its log, stop signals and limit on open files."""

import asyncio
import json
import logging
import resource
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from tenuto.cli.terminal import log_to_stderr
from tenuto.model.traces import current_ids

T = TypeVar("T")


def on_stop_signals(callback: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, callback)


def run_interruptibly(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but each signal cancels `work` once, and SIGTERM counts as Ctrl-C."""

    async def main() -> T:
        working = asyncio.create_task(work)
        on_stop_signals(working.cancel)
        return await working

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


_MOST_OPEN_FILES = 1 << 20


def allow_many_connections() -> None:
    """Each model call, long poll and stream holds a socket, and the usual limit is 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):  # a system may allow less than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        execution_id, task_id = current_ids.get()
        time = datetime.fromtimestamp(record.created, UTC)
        line = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "executionId": getattr(record, "execution_id", execution_id),
            "taskId": getattr(record, "task_id", task_id),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in line.items() if value}, default=str)


def start_logging(as_json: bool) -> None:
    if not as_json:
        log_to_stderr(logging.INFO, "%(asctime)s %(levelname)s %(message)s")
        return
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
