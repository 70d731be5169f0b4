"""A2A 1.0 is ProtoJSON, in which a field may come under its proto name: `task_id` for `taskId`."""

import re
from typing import Any

# The fields that hold more of the protocol's own. Data and metadata are never rewritten.
_RECORDS = frozenset({
    "artifact", "artifacts", "artifactUpdate", "configuration", "history", "message", "parts",
    "status", "statusUpdate", "supportedInterfaces", "task",
})  # fmt: skip
_WORD_START = re.compile(r"(?<=[a-z])_([a-z])")


def with_json_names(value: Any) -> Any:
    if isinstance(value, list):
        return [with_json_names(item) for item in value]
    if not isinstance(value, dict):
        return value
    named = {_WORD_START.sub(lambda m: m[1].upper(), key): item for key, item in value.items()}
    return {key: with_json_names(item) if key in _RECORDS else item for key, item in named.items()}


def standard_base64(text: str) -> str:
    """Bytes may also come in the URL-safe alphabet, and without padding."""
    digits = "".join(text.split()).replace("-", "+").replace("_", "/")
    return digits + "=" * (-len(digits) % 4)
