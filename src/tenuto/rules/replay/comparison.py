"""Whether a replay did as was recorded, given that the recording has masks in it."""

import re
from typing import Any

from tenuto.model.codec import Json, as_text
from tenuto.rules.masking import MASK

# A replay writes a masked argument into an address or a form as it would any other text.
_ESCAPED_MASK = re.compile(r"%(?:25)*5Bmasked%(?:25)*5D")
_TOKEN = re.compile(rf"{re.escape(MASK)}|[\w-]+|.", re.S)


def are_alike(recorded: Any, replayed: Any) -> bool:
    """A mask stands for one word, since a word of the file's structure is not always masked."""
    if recorded == replayed:
        return True
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        same_keys = recorded.keys() == replayed.keys()
        return same_keys and all(are_alike(item, replayed[key]) for key, item in recorded.items())
    if isinstance(recorded, list) and isinstance(replayed, list):
        return len(recorded) == len(replayed) and all(map(are_alike, recorded, replayed))
    if isinstance(recorded, str) and isinstance(replayed, str):
        ours, theirs = (_TOKEN.findall(_ESCAPED_MASK.sub(MASK, t)) for t in (recorded, replayed))
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(a == b or MASK in (a, b) for a, b in pairs)
    return False


def as_sent(request: Json) -> Json:
    """Without `sendOnce`, which is about a lost connection and reaches no service."""
    match request:
        case {"input": {"http_request": dict(http)}}:
            sent = {key: value for key, value in http.items() if key != "sendOnce"}
            return request | {"input": request["input"] | {"http_request": sent}}
    return request


def masked_names(arguments: Json) -> set[str]:
    return {name for name, value in arguments.items() if MASK in as_text(value)}
