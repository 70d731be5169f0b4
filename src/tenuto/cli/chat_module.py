"""For `tenuto chat`: a module's agent, deployed, with this process serving its functions."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from tenuto.cli import client
from tenuto.loader import load_agents, load_workers
from tenuto.model.agent_client import AgentDeployed, AgentStartRequest
from tenuto.model.errors import InvalidError
from tenuto.remote.worker import WorkerSettings, work


@contextmanager
def served(server: str, source: str) -> Iterator[str]:
    """`source` is FILE.py or MODULE:AGENT. Gives the agent's name."""
    module, name = (source, "") if source.endswith(".py") else source.rsplit(":", 1)
    agents = load_agents([module])
    chosen = [agent for agent in agents if name in ("", agent.name)]
    if len(chosen) != 1:
        names = ", ".join(agent.name for agent in agents) or "none"
        raise InvalidError(f"Name one agent, as {module}:AGENT. It has: {names}")
    functions = load_workers([module])
    for agent in agents:  # the chosen one may run the others by name
        request = AgentStartRequest(agent_config=agent.config())
        client.ask(server, AgentDeployed, "POST", "agent", "deploy", body=request)
    if not functions:
        yield chosen[0].name
        return
    with _working(WorkerSettings(server=server, functions=functions, agents=False)):
        yield chosen[0].name


@contextmanager
def _working(settings: WorkerSettings) -> Iterator[None]:
    """On a thread, since the conversation blocks on the terminal."""
    stopping = asyncio.Event()
    loop = asyncio.new_event_loop()
    with closing(loop), ThreadPoolExecutor(1) as thread:
        working = thread.submit(loop.run_until_complete, work(settings, stopping))
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stopping.set)
            working.result()
