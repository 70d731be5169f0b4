"""The replies of a scripted model, as an agent's config gives them."""

from tenuto.model.codec import Json
from tenuto.model.wire import Name, Wire


class ScriptedCall(Wire):
    name: Name
    arguments: Json = {}


class ScriptedReply(Wire):
    text: str = ""
    calls: list[ScriptedCall] = []

    def __post_init__(self) -> None:
        if not (self.text or self.calls):
            raise ValueError("A reply of a script needs `text` or `calls`")
