"""Before the first turn: list the tools of each MCP server and API, and pick among too many."""

import re

from tenuto.model.chat import Message
from tenuto.model.codec import as_text, without_nulls
from tenuto.model.discovery import SOURCE_TYPES, ApiSource, ListedTool, McpSource
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import LIST_API_TOOLS, LIST_MCP_TOOLS, TaskStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling.found_tools import Source, sources_of, with_found_tools
from tenuto.rules.agents.errands import answer_of, ask_model
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import new_task, schedule

_DESCRIPTION_CHARS = 200
_AROUND_ORIGIN = re.compile(r"^(\w+://)(?:[^/?#\\]*@)?([^/?#]*).*", re.DOTALL)
_PICK = (
    "Choose the tools that are most useful for the user's request, at most {most}. Do not carry out"
    " the request. Answer with only a JSON list of their names.\n\nThe tools:\n{tools}"
)


def _list(run: AgentRun) -> None:
    for source in sources_of(run.agent):
        config = source.config
        if isinstance(config, McpSource):
            task_type, given = LIST_MCP_TOOLS, {"mcpServer": config.server_url}
        else:
            task_type = LIST_API_TOOLS
            given = without_nulls({"specUrl": config.url, "toolNames": config.tool_names})
        task = new_task(run, source.listing_ref, task_type, task_type)
        task.duty, task.input = LISTING.name, given | {"headers": config.headers}
        task.policy = run.errand_policy(task_type)
        schedule(run, task)


def _listed(run: AgentRun, task: TaskRecord) -> None:
    """A list that is of no use fails its task, so that an operator's retry fetches it again."""
    source = next(source for source in sources_of(run.agent) if source.listing_ref == task.ref)
    if task.status is TaskStatus.COMPLETED and (problem := _problem(source, task)):
        task.status, task.reason = TaskStatus.FAILED_WITH_TERMINAL_ERROR, problem
    answer_of(run, task)


def _problem(source: Source, listing: TaskRecord) -> str | None:
    try:
        found = source.allowed(listing)
    except InvalidError as error:
        return f"The list of tools is malformed: {error}"
    if source.config.tool_names and not found:
        return f"None of `tool_names` is on offer: {', '.join(source.config.tool_names)}"
    if isinstance(source.config, ApiSource) and (strangers := _strangers(source.config, found)):
        return (
            f"The description would send `headers` to {', '.join(strangers)}, away from the origin"
            " of `url`. If that is meant, add it to the tool's `allowed_origins`"
        )
    return None


def _strangers(config: ApiSource, tools: list[ListedTool]) -> list[str]:
    """Any header may be a secret, so a description cannot choose who gets them."""
    if not config.headers:
        return []
    named = {_origin(str(tool.request.get("url"))) for tool in tools}
    return sorted(named - {_origin(url) for url in (config.url, *config.allowed_origins)})


def _origin(url: str) -> str:
    return _AROUND_ORIGIN.sub(r"\1\2", url).lower()


def _pick(run: AgentRun) -> None:
    for source in sources_of(run.agent):
        tools, most = source.allowed(run.latest[source.listing_ref]), source.config.max_tools
        if len(tools) > most and not run.progress.stopping:
            brief = _PICK.format(most=most, tools="\n".join(map(_in_short, tools)))
            request = run.input["prompt"] or as_text(run.input["context"])
            messages = [Message("system", brief), Message("user", request)]
            ask_model(run, PICKING.name, source.picking_ref, messages)


def _in_short(tool: ListedTool) -> str:
    return f"- {tool.name}: {' '.join(tool.description[:_DESCRIPTION_CHARS].split())}"


def _picked(run: AgentRun, task: TaskRecord) -> None:
    answer_of(run, task)


def _offer(run: AgentRun) -> None:
    run.agent = with_found_tools(run.agent, run.latest)
    run.progress.has_found_tools = True


def _has_sources(agent: Agent) -> bool:
    return any(tool.tool_type in SOURCE_TYPES for tool in agent.config.tools)


LISTING = Duty("list_tools", _list, _listed, _has_sources)
PICKING = Duty("pick_tools", _pick, _picked, _has_sources)
OFFERING = Duty("offer_tools", _offer, wanted=_has_sources)
