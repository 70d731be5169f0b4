"""`human`: a question for a person."""

from tenuto.model.codec import Json, as_text
from tenuto.model.tasks import HUMAN
from tenuto.rules.agents.tool_types.base import AskPerson, Credentials, TaskSpec, ToolType


class HumanTool(ToolType[Credentials]):
    settings_type, task_type = Credentials, HUMAN
    default_schema = {
        "type": "object",
        "properties": {"question": {"type": "string", "description": "What to ask the person."}},
        "required": ["question"],
    }

    def plan(self, arguments: Json) -> TaskSpec:
        return AskPerson(as_text(arguments.get("question") or arguments))
