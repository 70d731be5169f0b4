"""An agent's config, compiled once: its tools and children by name, and its strategy."""

from tenuto.model.agents import (
    AgentConfig,
    Extras,
    HttpToolConfig,
    OnUnknownOutcome,
    ToolConfig,
    ToolExtras,
)
from tenuto.model.child_agents import AgentToolConfig, Child, child_from
from tenuto.model.codec import Json
from tenuto.model.discovery import SOURCE_TYPES
from tenuto.model.errors import InvalidError, located
from tenuto.model.graphs import GRAPH
from tenuto.model.passthrough import PASSTHROUGH, PASSTHROUGH_FLAG
from tenuto.model.pause_deadlines import PauseDeadline
from tenuto.model.plans import PLAN_EXECUTE, PLAN_STEPS
from tenuto.model.teams import Member
from tenuto.model.wire import convert
from tenuto.rules.agents.conversation.preamble import Preamble
from tenuto.rules.agents.graphs.chart import Chart
from tenuto.rules.agents.model_settings import model_settings
from tenuto.rules.agents.plans import cast
from tenuto.rules.agents.teams.chooser import chooser_name, chooser_of
from tenuto.rules.agents.teams.swarm_config import spelled_out
from tenuto.rules.agents.teams.transfer_tools import transfer_tool

TYPES_WITH_EFFECTS = ("worker", "cli", "http", *SOURCE_TYPES)


class Agent:
    def __init__(self, source: Json) -> None:
        self.source = source
        self.declared = self  # or the agent that this one is, with the tools that a run has found
        self.config = config = convert(source, AgentConfig)
        if config.strategy == "swarm" and config.agents:
            self.config = config = spelled_out(config, source)
        with located("metadata.tenuto"):
            self.extras = convert(config.metadata.get("tenuto") or {}, Extras)
        self.budget = config.budget or self.extras.budget
        self.prices = self.extras.prices | config.prices
        self.pause_deadline = config.pause_deadline or self.extras.pause_deadline
        self.max_turns = config.max_turns if config.max_turns > 0 else 25
        self.tools = {tool.name: tool for tool in config.tools}
        self.workers = [tool.name for tool in config.tools if tool.tool_type in ("worker", "cli")]
        self.http: dict[str, HttpToolConfig] = {}
        self.agent_tools: dict[str, AgentToolConfig] = {}
        self.children: dict[str, Child] = {}  # by the name of the tasks that run them
        self.members: dict[str, Member] = {}
        self.transfers: dict[str, str] = {}  # a `handoff` team's members, by their transfer tools
        self.strategy = config.strategy if config.agents else ""
        self.chart = Chart(config.graph) if config.graph else None
        self.preamble = Preamble(config, self.extras.placeholders)
        self.duties: dict[str, list[str]] = {}  # by phase, once a run has been through it
        self._read_tool_configs()
        self._form_team()
        self._take_memberless_strategy()
        transfers = [self.tools[name] for name in self.transfers]
        self.model_input = model_settings(config, transfers, self.address_of(config.model))

    def on_unknown_outcome(self, tool_name: str) -> OnUnknownOutcome:
        """A person approves one call, so a gated one is not made again on a guess."""
        tool, extras = self.tools[tool_name], self.extras.tools.get(tool_name) or ToolExtras()
        is_gated = tool.approval_required and tool.tool_type in TYPES_WITH_EFFECTS
        default: OnUnknownOutcome = "ask" if is_gated else "retry"
        return tool.on_unknown_outcome or extras.on_unknown_outcome or default

    def own_pause_deadline(self, tool_name: str) -> PauseDeadline | None:
        extras = self.extras.tools.get(tool_name) or ToolExtras()
        return self.tools[tool_name].pause_deadline or extras.pause_deadline

    def address_of(self, model: str) -> Json:
        """The agent's `baseUrl` serves its own model. Any other is the server's to call."""
        if not self.config.base_url or model != self.config.model:
            return {}
        return {"baseUrl": self.config.base_url, "apiKeySecret": self.extras.api_key_secret or None}

    def _read_tool_configs(self) -> None:
        for tool in self.config.tools:
            with located(f"The config of tool '{tool.name}'"):
                if tool.tool_type == "http":
                    self.http[tool.name] = convert(tool.config, HttpToolConfig)
                elif tool.tool_type == "agent_tool":
                    self.agent_tools[tool.name] = convert(tool.config, AgentToolConfig)
                    self.children[tool.name] = self.agent_tools[tool.name].child()

    def _form_team(self) -> None:
        config = self.config
        for place, member in enumerate(config.agents):
            with located(f"agents[{place}]"):
                self._enlist(member)
        if self.strategy == "sequential":  # only the tries at an answer count, not the stages
            self.max_turns += len(self.members) * self.extras.passes - 1
        if self.strategy == "handoff" and (config.tools or self.extras.direct_handoff):
            self._offer_transfers()
        elif chooser := chooser_of(config, self.source):
            self._adopt(chooser_name(config), chooser)

    def _take_memberless_strategy(self) -> None:
        """Plans, graphs and passthrough agents have a strategy, but no `agents`."""
        config = self.config
        if config.strategy in (PLAN_EXECUTE, PLAN_STEPS):
            self.strategy = config.strategy
        if self.strategy == PLAN_EXECUTE:
            self.children |= cast.children_of(config, self.source)
        if self.chart:  # its one turn is the whole walk
            self.strategy, self.max_turns = GRAPH, 1
            self.children |= self.chart.subgraphs()
        if config.metadata.get(PASSTHROUGH_FLAG):
            self.strategy, self.max_turns = PASSTHROUGH, 1

    def _enlist(self, config: Json) -> None:
        member = convert(config, Member)
        self._adopt(member.name, child_from(config))
        self.members[member.name] = member

    def _adopt(self, name: str, child: Child) -> None:
        if name in self.children:
            raise InvalidError(f"two children are named '{name}'")
        self.children[name] = child

    def _offer_transfers(self) -> None:
        for member in self.members.values():
            with located(f"The transfer to '{member.name}'"):
                tool = convert(transfer_tool(self.config.name, member), ToolConfig)
            if tool.name in self.tools:
                raise InvalidError(f"Two tools are named '{tool.name}'")
            self.tools[tool.name], self.transfers[tool.name] = tool, member.name
