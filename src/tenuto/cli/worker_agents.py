"""A worker stores its modules' agents where they will run."""

import asyncio

from tenuto.clients.http import open_operator_session
from tenuto.clients.rest import Rest
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.codec import Json
from tenuto.model.errors import UnavailableError
from tenuto.remote.outage import Outage
from tenuto.remote.worker import WorkerSettings, _logins


async def deploy_agents(settings: WorkerSettings, agents: list[Json]) -> None:
    """Waits for a server that is down, as polling does. A refusal is raised."""
    outage = Outage("deploy the agents")
    async with open_operator_session() as session:
        api = Rest(session, settings.runtime or settings.server, _logins(settings)[1])
        for config in agents:
            request = AgentStartRequest(agent_config=config)
            while True:
                try:
                    await api.call("POST", "agent", "deploy", body=request)
                    break
                except UnavailableError as error:
                    await asyncio.sleep(outage.failed(error))
