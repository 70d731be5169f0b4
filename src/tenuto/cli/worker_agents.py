"""A worker stores its modules' agents where they will run."""

import asyncio

from tenuto.clients.http import open_operator_session
from tenuto.clients.rest import Rest
from tenuto.loader import Declared, task_defs_of
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.errors import UnavailableError
from tenuto.remote.outage import Outage
from tenuto.remote.worker import WorkerSettings, _logins


async def deploy_agents(settings: WorkerSettings, agents: list[Declared]) -> None:
    """Waits for a server that is down, as polling does. A refusal is raised."""
    outage = Outage("deploy the agents")
    async with open_operator_session() as session:
        api = Rest(session, settings.runtime or settings.server, _logins(settings)[1])
        limits = task_defs_of(agents)
        posts: list[tuple[str, str, object]] = [("metadata", "taskdefs", limits)] if limits else []
        posts += [("agent", "deploy", AgentStartRequest(agent_config=a.config())) for a in agents]
        for family, action, body in posts:
            while True:
                try:
                    await api.call("POST", family, action, body=body)
                    break
                except UnavailableError as error:
                    await asyncio.sleep(outage.failed(error))
