"""`transfer`: the model asks to pass the conversation to another member. A later step does so."""

from tenuto.model.agents import as_tool_name
from tenuto.model.codec import Json
from tenuto.model.teams import Member, TransferConfig
from tenuto.rules.agents.tool_types.base import InstantResult, TaskSpec, ToolType

TRANSFER_TO = "transferTo"

_DESCRIBED_CHARS = 200
_NO_ARGUMENTS = {"type": "object", "properties": {}}
_MESSAGE = {
    "type": "object",
    "properties": {
        "message": {"type": "string", "description": "What they need to know, and to do next."}
    },
    "required": ["message"],
}


class TransferTool(ToolType[TransferConfig]):
    settings_type, task_type = TransferConfig, "INLINE"

    def plan(self, arguments: Json) -> TaskSpec:
        return InstantResult({TRANSFER_TO: self.settings.target})


def transfer_tool(speaker: str, target: Member, with_message: bool = False) -> Json:
    about = target.description or target.instructions
    about = about[:_DESCRIBED_CHARS] if isinstance(about, str) else ""
    return {
        "name": as_tool_name(f"{speaker}_transfer_to_{target.name}"),
        "description": f"Transfer the conversation to {target.name}. {about}".rstrip(),
        "inputSchema": _MESSAGE if with_message else _NO_ARGUMENTS,
        "toolType": "transfer",
        "config": {"target": target.name},
    }
