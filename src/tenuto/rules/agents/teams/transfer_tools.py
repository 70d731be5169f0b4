"""The tools with which a model passes the conversation to another agent of its team."""

from tenuto.model.agents import as_tool_name
from tenuto.model.codec import Json
from tenuto.model.teams import Member

TRANSFER = "transfer"  # the toolType

_DESCRIBED_CHARS = 200
_NO_ARGUMENTS = {"type": "object", "properties": {}}
_MESSAGE = {
    "type": "object",
    "properties": {
        "message": {"type": "string", "description": "What they need to know, and to do next."}
    },
    "required": ["message"],
}


def transfer_tool(speaker: str, target: Member, with_message: bool = False) -> Json:
    about = target.description or target.instructions
    about = about[:_DESCRIBED_CHARS] if isinstance(about, str) else ""
    return {
        "name": as_tool_name(f"{speaker}_transfer_to_{target.name}"),
        "description": f"Transfer the conversation to {target.name}. {about}".rstrip(),
        "inputSchema": _MESSAGE if with_message else _NO_ARGUMENTS,
        "toolType": TRANSFER,
        "config": {"target": target.name},
    }
