"""A worker stores its modules' agents and workflows where they will run."""

import asyncio
from functools import partial

from tenuto.clients.http import open_operator_session
from tenuto.clients.rest import Rest
from tenuto.loader import Declared, DeclaredWorkflow, task_defs_of
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.errors import UnavailableError
from tenuto.remote.outage import Outage
from tenuto.remote.worker import WorkerSettings, _logins


async def deploy(
    settings: WorkerSettings, agents: list[Declared], workflows: list[DeclaredWorkflow]
) -> None:
    """Waits for a server that is down, as polling does. A refusal is raised."""
    outage = Outage("deploy the agents and workflows")
    login, runtime_login = _logins(settings)
    async with open_operator_session() as session:
        server = Rest(session, settings.server, login)
        runtime = Rest(session, settings.runtime or settings.server, runtime_login)
        calls = []
        if limits := task_defs_of(agents):
            calls.append(partial(runtime.call, "POST", "metadata", "taskdefs", body=limits))
        for agent in agents:
            request = AgentStartRequest(agent_config=agent.config())
            calls.append(partial(runtime.call, "POST", "agent", "deploy", body=request))
        if definitions := [workflow.definition() for workflow in workflows]:
            calls.append(partial(server.call, "PUT", "metadata", "workflow", body=definitions))
        for call in calls:
            while True:
                try:
                    await call()
                    break
                except UnavailableError as error:
                    await asyncio.sleep(outage.failed(error))
