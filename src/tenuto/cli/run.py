"""`tenuto run`: one workflow from start to end, asking the user to answer its HUMAN tasks."""

import asyncio
import logging
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tenuto.app import TaskUpdate
from tenuto.cli import documents, inputs, terminal
from tenuto.cli.layout import show_outcome
from tenuto.cli.process import run_interruptibly
from tenuto.cli.progress import Progress
from tenuto.loader import Workers, load_agents, sources_in
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import ConflictError, InvalidError, located
from tenuto.model.mcp_servers import TASK_PREFIX
from tenuto.model.pause_wording import spelled_out
from tenuto.model.records import Executor, Kind
from tenuto.model.tasks import UNFINISHED, WAITING_TYPES
from tenuto.python.client import Tenuto
from tenuto.python.mcp_config import read_servers


@dataclass(frozen=True)
class Job:
    workflow: Path
    agents: list[Path]
    inputs: list[str]
    input_file: Path | None
    model: str | None
    mcp_config: Path | None = None
    labels: dict[str, str] | None = None


def run(job: Job, db: str | None, workers: Workers, answer: str | None, public_only: bool) -> bool:
    """Whether the workflow completed."""
    terminal.log_to_stderr(logging.WARNING, "%(levelname)s %(message)s")
    with terminal.reserve_stdout() as stdout:
        modules = [str(path) for path in job.agents if documents.is_module(path)]
        workers = [*sources_in(workers), *modules]
        workflow = run_interruptibly(_Attended(db, workers, answer, public_only).carry_out(job))
        completed = show_outcome(workflow)
        terminal.write_json(workflow["output"], stdout)
    return completed


class _Attended(Tenuto):
    def __init__(
        self, db: str | None, workers: Workers, answer: str | None, public_only: bool
    ) -> None:
        super().__init__(db, workers, public_egress_only=public_only)
        self._module_agents = load_agents(workers)
        self._answer = answer
        self._id = ""
        self._updates: asyncio.Queue[TaskUpdate] = asyncio.Queue()
        self._progress = Progress()

    async def carry_out(self, job: Job) -> Json:
        self._functions |= read_servers(job.mcp_config)
        with ExitStack() as after_closing:  # an agent that is cancelled ends after its workflow
            after_closing.callback(self._show_remaining)
            async with self:
                after_closing.enter_context(self._app.watched_by(self._updates.put_nowait))
                self._id = await self._begin(job)
                try:
                    return await self._attend_until_ended()
                except asyncio.CancelledError:
                    if self._app.engine.calls_in_flight:
                        terminal.say("Waiting for the calls in flight. Ctrl-C again stops at once")
                    raise

    async def _begin(self, job: Job) -> str:
        definition = documents.read_object(job.workflow)
        values = inputs.workflow_input(job.inputs, job.input_file)
        override: Json = {} if job.model is None else {"model": job.model, "script": []}
        for agent in self._module_agents:
            await self.deploy(agent.config() | override)
        for path in job.agents:
            for config in documents.read_agents(path):
                with located(str(path)):
                    await self.deploy(config | override)
        if job.model is not None:
            inputs.use_model(definition, job.model)
        with located(str(job.workflow)):
            return await self.start(definition, values, labels=job.labels)

    async def _attend_until_ended(self) -> Json:
        """A workflow may end while a question is open, so neither waits for the other."""
        ended = asyncio.create_task(self.wait(self._id))
        attending = asyncio.create_task(self._attend())
        try:
            await asyncio.wait([ended, attending], return_when=asyncio.FIRST_COMPLETED)
            if not ended.done():
                attending.result()  # it can only have failed
            return ended.result()
        finally:
            ended.cancel()
            attending.cancel()
            await asyncio.gather(ended, attending, return_exceptions=True)

    async def _attend(self) -> None:
        while True:
            update = await self._updates.get()
            if not self._is_ours(update):
                continue
            self._progress.show(update)
            task = update.task
            served = self._app.engine.node.has_handler(task.type) and not task.domain
            served = served or task.type in WAITING_TYPES  # these queue only behind a limit
            if task.executor is Executor.WORKER and not served and await self._is_open(update):
                if task.type.startswith(TASK_PREFIX):
                    name = task.type.removeprefix(TASK_PREFIX)
                    raise InvalidError(f"There is no MCP server '{name}'. Name it in --mcp-config")
                raise InvalidError(
                    f"No function serves the task '{task.type}'. "
                    "Mark one with @tenuto.worker, and name its module with --workers"
                )
            # An agent's own pause is not ours to answer: it goes to the workflow that owns it.
            asks = task.executor is Executor.PERSON and update.execution.kind is Kind.WORKFLOW
            if asks and await self._is_open(update):
                output = inputs.human_output(await self._ask(update))
                with suppress(ConflictError):  # it timed out meanwhile, which is shown next
                    await self.answer(self._id, task.ref, output)

    async def _is_open(self, update: TaskUpdate) -> bool:
        return (await self._app.services.tasks.get(update.task.id)).status in UNFINISHED

    async def _ask(self, update: TaskUpdate) -> str:
        if at_terminal := os.isatty(0):
            terminal.discard_typed_ahead()
        question = as_text(update.input.get("question") or update.input)
        terminal.say(f"? {spelled_out(question)}", "yellow")
        if at_terminal:
            return await _typed_answer(update.task.ref)
        if self._answer is None:
            raise InvalidError(
                f"The HUMAN task '{update.task.ref}' needs an answer: "
                "run this at a terminal, or give --answer"
            )
        terminal.say(f"> {self._answer}  (from --answer, as there is no terminal to ask at)")
        return self._answer

    def _is_ours(self, update: TaskUpdate) -> bool:
        """Older runs in the same database carry on too."""
        agent = update.execution.agent
        return self._id == (
            agent.owner.workflow_id if agent and agent.owner else update.execution.id
        )

    def _show_remaining(self) -> None:
        while not self._updates.empty():
            if self._is_ours(update := self._updates.get_nowait()):
                self._progress.show(update)


async def _typed_answer(ref: str) -> str:
    while True:
        terminal.say("> ", end="")
        line = await terminal.read_line()
        if not line:
            raise InvalidError(f"The HUMAN task '{ref}' got no answer")
        if line.strip():
            return line.strip()
