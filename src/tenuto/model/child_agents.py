"""An agent that another agent runs."""

from typing import NamedTuple

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.model.wire import Count, Label, Name, Wire, convert


class Child(NamedTuple):
    name: str
    config: Json | None = None  # without one, `name` is that of a workflow or a deployed agent


class _Named(Wire):
    name: Name
    external: bool = False
    agents: list[Json] = []
    planner: Json | None = None


def child_from(config: Json) -> Child:
    named = convert(config, _Named)
    is_team = named.agents or named.planner  # which the SDK calls external if it has no model
    return Child(named.name, None if named.external and not is_team else config)


class AgentToolConfig(Wire):
    agent_config: Json | None = None
    workflow_name: Label = ""
    worker_names: list[Name] = []
    retry_count: Count = 2
    retry_delay_seconds: Count = 2
    optional: bool = True

    def child(self) -> Child:
        if (self.agent_config is None) == (not self.workflow_name):
            raise InvalidError("give either `agentConfig` or `workflowName`")
        if self.agent_config is None:
            return Child(self.workflow_name)
        return child_from(self.agent_config)
