"""What a tool's config asks of a call: arguments that fit its schema, and `maxCalls`."""

from tenuto.model.agents import ToolConfig
from tenuto.model.codec import Json
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.schemas import schema_for


def objection(run: AgentRun, tool: ToolConfig, call: Call, admitted: list[Call]) -> str | None:
    """Why the call must not run, after those of its round that were admitted before it."""
    if tool.max_calls is not None:
        made = sum(t.name == tool.name and ref.startswith("call_") for ref, t in run.latest.items())
        if made + sum(other.name == tool.name for other in admitted) >= tool.max_calls:
            return f"This run has used up its {tool.max_calls} calls of {tool.name} (maxCalls)."
    if tool.input_schema and (problem := misfit(tool.input_schema, call.arguments)):
        return f"The arguments do not fit its schema: {problem}"
    return None


def misfit(schema: Json, arguments: Json) -> str | None:
    """Null counts as leaving an optional argument out: the SDK writes `Optional[int]` as `int`."""
    required = schema.get("required")
    kept = required if isinstance(required, list) else ()
    given = {name: value for name, value in arguments.items() if value is not None or name in kept}
    return schema_for(schema).problem(given)
