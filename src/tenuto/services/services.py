"""All the use cases, over one engine."""

from collections.abc import Callable
from functools import partial

from tenuto.engine.engine import Engine
from tenuto.model.causes import Explanation
from tenuto.model.codec import Json
from tenuto.model.scripts import SyntaxChecker
from tenuto.rules.tasks.run import Secrets as LookUpSecret
from tenuto.services.a2a.directory import look_up_card
from tenuto.services.access.keys import Keys
from tenuto.services.access.scopes import Scopes
from tenuto.services.access.secrets import Secrets
from tenuto.services.agents.admin import AgentAdmin
from tenuto.services.agents.agents import Agents
from tenuto.services.agents.forks import Forks
from tenuto.services.agents.media import Media
from tenuto.services.agents.sessions import Sessions
from tenuto.services.agents.skills import Skills
from tenuto.services.agents.tool_specs import ToolSpecs
from tenuto.services.agents.worker_reports import WorkerReports
from tenuto.services.erasure import Erasure
from tenuto.services.export import Export
from tenuto.services.inbox import Inbox
from tenuto.services.monitoring.counters import Counters
from tenuto.services.monitoring.health import Health
from tenuto.services.monitoring.streams import Streams
from tenuto.services.run_list import RunList
from tenuto.services.schedules.schedules import Firings, Schedules
from tenuto.services.search.searches import Searches
from tenuto.services.spending.label_budgets import LabelBudgets
from tenuto.services.spending.totals import Totals
from tenuto.services.spending.usage import Usage
from tenuto.services.tasks.queues import QueueReports
from tenuto.services.tasks.tasks import TaskLogs, Tasks
from tenuto.services.views import WorkflowDetail, workflow_detail
from tenuto.services.why.inquiry import Inquiry
from tenuto.services.workflows.blocking import Blocking
from tenuto.services.workflows.commands import Commands
from tenuto.services.workflows.failure_workflows import start_failure_workflow
from tenuto.services.workflows.metadata import Metadata
from tenuto.services.workflows.workflows import Workflows
from tenuto.store.prefixes import ids_with

ProviderStatuses = Callable[[LookUpSecret], list[Json]]

_MOST_IDS = 10


class Services:
    def __init__(self, engine: Engine, syntax: SyntaxChecker, providers: ProviderStatuses) -> None:
        self._engine, self._providers = engine, providers
        self.metadata = Metadata(engine.catalog, syntax)
        engine.node.start_failure_workflow = partial(start_failure_workflow, engine)
        self.blocking = Blocking(engine)
        self.workflows = Workflows(engine)
        self.erasure = Erasure(engine)
        self.export = Export(engine)
        self.searches = Searches(engine)
        self.secrets = Secrets(engine)
        self.commands = Commands(engine)
        self.agent_admin = AgentAdmin(engine)
        self.worker_reports = WorkerReports(engine)
        self.inbox = Inbox(engine)
        self.keys = Keys(engine.store)
        self.scopes = Scopes(engine)
        self.sessions = Sessions(engine)
        self.skills = Skills(engine.store)
        self.media = Media(engine)
        self.streams = Streams(self.keys)
        self.health = Health(engine)
        self.counters = Counters()
        self.tasks = Tasks(engine)
        self.usage = Usage(engine)
        self.totals = Totals(engine)
        self.label_budgets = LabelBudgets(engine)
        self.run_list = RunList(engine, self.usage)
        self.task_logs = TaskLogs(engine)
        self.queues = QueueReports(engine)
        self.schedules = Schedules(engine)
        self.firings = Firings(engine.store)
        self.tool_specs = ToolSpecs(engine.catalog)

    def environment_variables(self) -> dict[str, str]:
        """Those that workflows can read."""
        node = self._engine.node
        return {name: node.env(name) or "" for name in node.names_after("CONDUCTOR_ENV_")}

    async def provider_status(self) -> Json:
        await self._engine.catalog.catch_up()
        return {"managedByHost": False, "providers": self._providers(self._engine.node.secret)}

    async def ids_starting_with(self, prefix: str) -> Json:
        return {
            "runs": await ids_with(self._engine.store, "executions", prefix, _MOST_IDS),
            "pauses": await ids_with(self._engine.store, "pauses", prefix, _MOST_IDS),
        }

    async def look_up_card(self, agent_url: str, headers: dict[str, str]) -> Json:
        return await look_up_card(self._engine.node, agent_url, headers)

    async def workflow_detail(self, execution_id: str) -> WorkflowDetail | None:
        return await workflow_detail(self._engine, execution_id)

    async def metrics(self) -> bytes:
        from tenuto.services.monitoring.metrics import exposition  # its library is slow to import

        return await exposition(self._engine, self.counters, self.streams.open)

    async def why(self, execution_id: str) -> Explanation:
        return await Inquiry(self._engine, self.queues).explain(execution_id)

    def forks(self, actor: str) -> Forks:
        return Forks(self._engine, actor)

    def agents(self, actor: str) -> Agents:
        """The agent runtime, for the one whose name its commands will record."""
        return Agents(self._engine, actor)
