"""A Pydantic AI agent in a DBOS workflow: on PostgreSQL if there is a server, else on SQLite."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dbos import DBOS, SetWorkflowID
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from bench.peers.clients.tool import doubler
from bench.peers.protocol import Client, Stage


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    database = stage.server_url or f"sqlite:///{stage.folder}/dbos.db"
    quiet = {"enable_otlp": False, "log_level": "WARNING"}
    DBOS(config={"name": "bench", "system_database_url": database, **quiet})
    async with doubler(stage.model_url) as double:
        provider = OpenAIProvider(base_url=f"{stage.model_url}/v1", api_key="bench")
        agent = Agent(
            OpenAIChatModel("bench", provider=provider),
            name="bench",
            tools=[DBOS.step()(double)],  # only model calls become steps unasked
            capabilities=[DBOSDurability()],
        )

        @DBOS.workflow()
        async def ask(prompt: str) -> str:
            return (await agent.run(prompt, usage_limits=UsageLimits(request_limit=None))).output

        async def run(id: str, prompt: str) -> str:
            with SetWorkflowID(id):
                return await ask(prompt)

        async def collect(id: str) -> str:
            workflow = await DBOS.retrieve_workflow_async(id)
            return await workflow.get_result(polling_interval_sec=0.1)

        DBOS.launch()  # resumes what a kill cut short
        yield Client(run, collect)
