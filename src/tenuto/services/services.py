"""All the use cases, over one engine."""

from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.causes import Explanation
from tenuto.model.codec import Json
from tenuto.model.scripts import SyntaxChecker
from tenuto.services.a2a.lookup import look_up_card
from tenuto.services.agent_admin import AgentAdmin
from tenuto.services.agents import Agents
from tenuto.services.blocking import Blocking
from tenuto.services.commands import Commands
from tenuto.services.environment import Environment
from tenuto.services.export import Export
from tenuto.services.failure_workflows import start_failure_workflow
from tenuto.services.firings import Firings
from tenuto.services.health import Health
from tenuto.services.ids import Ids
from tenuto.services.inbox import Inbox
from tenuto.services.keys import Keys
from tenuto.services.media import Media
from tenuto.services.metadata import Metadata
from tenuto.services.providers import Providers, ProviderStatuses
from tenuto.services.queues import QueueReports
from tenuto.services.run_list import RunList
from tenuto.services.schedules import Schedules
from tenuto.services.search.searches import Searches
from tenuto.services.secrets import Secrets
from tenuto.services.sessions import Sessions
from tenuto.services.skills import Skills
from tenuto.services.streams import Streams
from tenuto.services.tally import Tally
from tenuto.services.task_logs import TaskLogs
from tenuto.services.tasks import Tasks
from tenuto.services.tool_specs import ToolSpecs
from tenuto.services.usage import Usage
from tenuto.services.why.inquiry import Inquiry
from tenuto.services.worker_reports import WorkerReports
from tenuto.services.workflow_detail import WorkflowDetail, workflow_detail
from tenuto.services.workflows import Workflows


class Services:
    def __init__(self, engine: Engine, syntax: SyntaxChecker, providers: ProviderStatuses) -> None:
        self._engine = engine
        self.metadata = Metadata(engine.catalog, syntax)
        engine.node.start_failure_workflow = partial(start_failure_workflow, engine)
        self.blocking = Blocking(engine)
        self.workflows = Workflows(engine)
        self.export = Export(engine)
        self.searches = Searches(engine)
        self.environment = Environment(engine.node)
        self.secrets = Secrets(engine)
        self.providers = Providers(engine, providers)
        self.commands = Commands(engine)
        self.agent_admin = AgentAdmin(engine)
        self.worker_reports = WorkerReports(engine)
        self.ids = Ids(engine.store)
        self.inbox = Inbox(engine)
        self.keys = Keys(engine.store)
        self.sessions = Sessions(engine.store)
        self.skills = Skills(engine.store)
        self.media = Media(engine)
        self.streams = Streams(self.keys)
        self.health = Health(engine)
        self.tally = Tally()
        self.tasks = Tasks(engine)
        self.usage = Usage(engine)
        self.run_list = RunList(engine, self.usage)
        self.task_logs = TaskLogs(engine.store)
        self.queues = QueueReports(engine)
        self.schedules = Schedules(engine)
        self.firings = Firings(engine.store)
        self.tool_specs = ToolSpecs(engine.catalog)

    async def look_up_card(self, agent_url: str, headers: dict[str, str]) -> Json:
        return await look_up_card(self._engine.node, agent_url, headers)

    async def workflow_detail(self, execution_id: str) -> WorkflowDetail | None:
        return await workflow_detail(self._engine, execution_id)

    async def metrics(self) -> bytes:
        from tenuto.services.metrics import exposition  # its library is slow to import

        return await exposition(self._engine, self.tally, self.streams.open)

    async def why(self, execution_id: str) -> Explanation:
        return await Inquiry(self._engine, self.queues).explain(execution_id)

    def agents(self, actor: str) -> Agents:
        """The agent runtime, for the one whose name its commands will record."""
        return Agents(self._engine, actor)
