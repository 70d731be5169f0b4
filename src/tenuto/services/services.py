"""All the use cases, over one engine."""

from tenuto.engine.engine import Engine
from tenuto.services.agents import Agents
from tenuto.services.metadata import Metadata
from tenuto.services.tasks import Tasks
from tenuto.services.tool_specs import ToolSpecs
from tenuto.services.workflows import Workflows


class Services:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.metadata = Metadata(engine.catalog)
        self.workflows = Workflows(engine)
        self.tasks = Tasks(engine)
        self.tool_specs = ToolSpecs(engine.catalog)

    def agents(self, actor: str) -> Agents:
        """The agent runtime, for the one whose name its commands will record."""
        return Agents(self._engine, actor)
