"""Fields that Tenuto does not act on. Each gets a warning."""

import re
from typing import Any

from tenuto.model.wire import convert

# These only describe, so there is nothing to act on.
_DESCRIPTIVE = re.compile(
    r"\.(description|metadata|owner(Email|App)|(create|update)Time|(created|updated)By"
    r"|inputParameters|(in|out)putKeys)$"
)


def unused_fields(source: object, kind: Any) -> list[str]:
    """The paths of the fields that hold more than a default, and that `kind` has no place for."""
    paths: list[str] = []
    convert(source, kind, paths)
    return [path.removeprefix("$.") for path in paths if not _DESCRIPTIVE.search(path)]


def warn_of(paths: list[str]) -> list[str]:
    return [f"These fields are kept but have no effect: {', '.join(paths)}"] if paths else []
