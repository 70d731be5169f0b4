"""The log of a server or a worker: lines for people, or JSON for a collector."""

import json
import logging
from datetime import UTC, datetime

from tenuto.cli.terminal import log_to_stderr
from tenuto.model.traces import current_ids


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
