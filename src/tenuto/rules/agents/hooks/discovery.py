"""Before the first turn: list the tools of each MCP server and API, and pick among too many."""

from tenuto.model.chat import Message
from tenuto.model.codec import as_text
from tenuto.model.discovery import ListedTool
from tenuto.model.errors import InvalidError
from tenuto.model.mcp_servers import TASK_PREFIX
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.config.discovered import Source, sources_of, with_discovered_tools
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Result, Step
from tenuto.rules.agents.turn.helper_tasks import ask_model, when_answered
from tenuto.rules.tasks.lifecycle import schedule

_DESCRIPTION_CHARS = 200
_PICK = (
    "Choose the tools that are most useful for the user's request, at most {most}. Do not carry out"
    " the request. Answer with only a JSON list of their names.\n\nThe tools:\n{tools}"
)


def _list(run: AgentRun) -> None:
    for source in sources_of(run.agent):
        task_type = source.type.listing_type
        task = run.new_task(LIST_TOOLS.name, source.listing_ref, task_type, task_type)
        task.input = source.type.listing_input() | {"headers": source.settings.headers}
        task.policy = run.helper_policy(task_type)
        if task_type.startswith(TASK_PREFIX):
            task.domain = run.execution.task_to_domain.get(task_type, "")
        schedule(run, task)


def _listed(run: AgentRun, task: TaskRecord) -> Result:
    """A list that is of no use fails its task, so that an operator's retry fetches it again."""
    source = next(source for source in sources_of(run.agent) if source.listing_ref == task.ref)
    if task.status is TaskStatus.COMPLETED and (problem := _problem(source, task)):
        task.status, task.reason = TaskStatus.FAILED_WITH_TERMINAL_ERROR, problem
    return when_answered(run, task)


def _problem(source: Source, listing: TaskRecord) -> str | None:
    try:
        found = source.allowed(listing)
    except InvalidError as error:
        return f"The list of tools is malformed: {error}"
    if source.settings.tool_names and not found:
        return f"None of `tool_names` is on offer: {', '.join(source.settings.tool_names)}"
    return source.type.listing_problem(found)


def _pick(run: AgentRun) -> None:
    for source in sources_of(run.agent):
        tools, most = source.allowed(run.latest[source.listing_ref]), source.settings.max_tools
        if len(tools) > most:
            instructions = _PICK.format(most=most, tools="\n".join(map(_in_short, tools)))
            request = run.prompt or as_text(run.input["context"])
            messages = [Message("system", instructions), Message("user", request)]
            ask_model(run, PICK_TOOLS.name, source.picking_ref, messages)


def _in_short(tool: ListedTool) -> str:
    return f"- {tool.name}: {' '.join(tool.description[:_DESCRIPTION_CHARS].split())}"


def _offer(run: AgentRun) -> None:
    run.agent = with_discovered_tools(run.agent, run.latest)
    run.carryover.has_discovered_tools = True


LIST_TOOLS = Step("list_tools", _list, _listed, lambda agent: agent.sources)
PICK_TOOLS = Step("pick_tools", _pick, when_answered, LIST_TOOLS.wanted)
OFFER_TOOLS = Step("offer_tools", _offer, None, LIST_TOOLS.wanted)
