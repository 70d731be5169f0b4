"""Temporal with pydantic-ai's integration. The client and the worker share this process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import ClassVar

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin, TemporalDurability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from temporalio import workflow
from temporalio.client import Client as Temporal
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from bench.peers.clients.tool import doubler
from bench.peers.protocol import Client, Stage

QUEUE = "bench"
# A call cut off by a kill is tried again only after this. The default is a minute.
ACTIVITY_TIMEOUT = timedelta(seconds=5)
# More threads than this only fight over the interpreter's lock.
WORKFLOW_TASKS_AT_ONCE = 4


@workflow.defn
class AgentRun:
    agent: ClassVar[Agent]

    @workflow.run
    async def run(self, prompt: str) -> str:
        return (await self.agent.run(prompt, usage_limits=UsageLimits(request_limit=None))).output


@asynccontextmanager
async def connect(stage: Stage) -> AsyncIterator[Client]:
    temporal = await Temporal.connect(stage.server_url, plugins=[PydanticAIPlugin()])

    async def run(id: str, prompt: str) -> str:
        return await temporal.execute_workflow(AgentRun.run, prompt, id=id, task_queue=QUEUE)

    async def collect(id: str) -> str:
        return await temporal.get_workflow_handle_for(AgentRun.run, id).result()

    # Otherwise the sandbox imports this module anew for every run.
    restrictions = SandboxRestrictions.default.with_passthrough_modules("bench")
    async with doubler(stage.model_url) as double:
        provider = OpenAIProvider(base_url=f"{stage.model_url}/v1", api_key="bench")
        timeouts = {"start_to_close_timeout": ACTIVITY_TIMEOUT}
        AgentRun.agent = Agent(
            OpenAIChatModel("bench", provider=provider),
            name="bench",
            tools=[double],
            capabilities=[TemporalDurability(activity_config=timeouts)],
        )
        async with Worker(
            temporal,
            task_queue=QUEUE,
            workflows=[AgentRun],
            plugins=[AgentPlugin(AgentRun.agent)],
            workflow_runner=SandboxedWorkflowRunner(restrictions=restrictions),
            max_concurrent_workflow_tasks=WORKFLOW_TASKS_AT_ONCE,
        ):
            yield Client(run, collect)
