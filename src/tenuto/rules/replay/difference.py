"""Where a replay left its recording, in words and as a diff."""

import json
from difflib import unified_diff
from typing import NamedTuple

from tenuto.model.codec import Json


class Difference(NamedTuple):
    time: int  # on the recording's clock
    summary: str
    recorded: Json | None
    replayed: Json | None

    def diff(self) -> list[str]:
        before, after = _lines(self.recorded), _lines(self.replayed)
        return list(unified_diff(before, after, "recorded", "replayed", lineterm=""))


def _lines(value: Json | None) -> list[str]:
    """A text's lines are set apart, so that one change in a long prompt shows as one line."""
    if value is None:
        return []
    text = json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True)
    return text.replace("\\n", "\\n\n").split("\n")
