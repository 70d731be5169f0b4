"""The parts that agents have in every framework: a model, instructions, tools and a schema."""

from collections.abc import Callable

from tenuto.model.agents import as_tool_name
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.rules.definitions.frameworks.dump import Dump

WORKER = "_worker_ref"

_APPROVAL_KEYS = ("needs_approval", "require_confirmation", "_require_confirmation")
_REQUEST = {
    "type": "object",
    "properties": {"request": {"type": "string", "description": "What to ask of this agent."}},
    "required": ["request"],
}


def model_of(agent: Dump, provider: str) -> str:
    """As provider/name, or empty. A model's object gives only its name."""
    if isinstance(agent.peek("model"), dict):
        client = agent.part("model")
        name = client.take("model")
        if not name:
            raise InvalidError(f"{client.path} names no model: give its name as text")
        client.skip()
        client.warn("gives only its name: the address and the key are the server's")
    else:
        name = agent.take("model") or ""
    return f"{provider}/{name}" if name and "/" not in name else str(name)


def worker_of(function: Dump) -> str:
    if not (name := function.take(WORKER)):
        raise InvalidError(f"{function.path} has no worker: use a function with a name")
    function.skip("description", "parameters")
    return str(name)


def instructions_of(agent: Dump, key: str) -> str | Json:
    if isinstance(agent.peek(key), dict):
        return {WORKER: worker_of(agent.part(key))}
    return agent.take(key) or ""


def output_type_of(agent: Dump, key: str) -> Json | None:
    schema = agent.take(key, Json)
    if not schema:
        return None
    if "_type" in schema:
        raise InvalidError(f"`{key}` came without a JSON Schema: use a Pydantic model")
    return {"schema": schema, "className": schema.get("title") or ""}


def worker_tool(tool: Dump, name: str = "") -> Json:
    description = tool.take("description") or ""
    schema = tool.take("parameters", Json) or tool.take("inputSchema", Json) or {}
    worker = {"name": name or worker_of(tool), "description": description, "inputSchema": schema}
    return worker | _approval_of(tool)


def _approval_of(tool: Dump) -> Json:
    """A function that would decide for each call cannot be asked, so every call waits."""
    asked = [tool.take(key, object) for key in _APPROVAL_KEYS]
    return {"approvalRequired": True} if any(asked) else {}


def tools_of(agent: Dump, translate_agent: Callable[[Dump], Json]) -> list[Json]:
    tools = []
    for tool in agent.parts("tools"):
        if tool.peek(WORKER):
            tools.append(worker_tool(tool))
        elif isinstance(tool.peek("func"), dict):  # a wrapper, which repeats what its function says
            tool.skip("name", "description")
            tools.append(worker_tool(tool.part("func")) | _approval_of(tool))
        elif tool.type == "AgentTool":
            tools.append(_agent_tool(tool, translate_agent(tool.part("agent"))))
        else:
            kind = tool.type or "no type"
            raise tool.refusal(f"({kind}) is not supported: a tool must be a function or an agent")
    return tools


def _agent_tool(tool: Dump, child: Json) -> Json:
    tool.expect(include_plugins=True)
    return {
        "name": as_tool_name(tool.take("name") or child["name"]),
        "description": tool.take("description") or child.get("description", ""),
        "inputSchema": _REQUEST,
        "toolType": "agent_tool",
        "config": {"agentConfig": child},
    } | _approval_of(tool)


def metadata(**extras: object) -> Json | None:
    given = {key: value for key, value in extras.items() if value}
    return {"tenuto": given} if given else None


def filled(config: Json) -> Json:
    return {key: value for key, value in config.items() if value not in (None, "", [])}
