"""The A2A tasks of one agent or workflow."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from uuid import uuid4

from tenuto.engine.engine import Engine
from tenuto.model.a2a import Code, Incoming, RpcError, State, TaskPage, TaskQuery
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.codec import Json, within_limits
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from tenuto.model.labels import has_all
from tenuto.model.records import AwaitedMessage, Choice, Kind, Question
from tenuto.model.roles import Key, Need
from tenuto.model.tasks import TaskResult, TaskStatus
from tenuto.model.workflows import StartWorkflowRequest
from tenuto.rules.agents import AgentRun, answers, pauses
from tenuto.rules.tasks.commands import terminate
from tenuto.rules.tasks.results import from_outside
from tenuto.rules.tasks.run import Run
from tenuto.services.a2a import views
from tenuto.services.a2a.listing import list_tasks
from tenuto.services.agents.agents import Agents
from tenuto.services.workflows.workflows import Workflows


class ServedTasks:
    def __init__(self, engine: Engine, kind: Kind, name: str, key: Key | None) -> None:
        self._engine, self._kind, self._name, self._key = engine, kind, name, key
        self._actor = key.name if key else "a2a"
        self._workflows = Workflows(engine)

    async def send(self, message: Incoming) -> Json:
        """Start a task or answer one. A repeat does neither. `ConflictError` if it has ended."""
        if message.files and (message.task_id or self._kind is Kind.WORKFLOW):
            raise RpcError(
                Code.CONTENT_TYPE_NOT_SUPPORTED, "Only a message that starts an agent takes files"
            )
        if message.task_id:
            answer = partial(_answer, message=message, actor=self._actor, caller=self._key)
            await self._change(message.task_id, answer)
            return await self.get(message.task_id)
        task = await self.get(await self._start(message))
        if message.context_id not in ("", task["contextId"]):
            raise InvalidError(f"The messageId '{message.id}' has been used in another context")
        return task

    async def get(self, task_id: str) -> Json:
        try:
            return await self._engine.read(task_id, lambda run: views.task_view(self._own(run)))
        except NotFoundError:
            raise self._unknown(task_id) from None

    async def list(self, query: TaskQuery) -> TaskPage:
        return await list_tasks(self._engine, self._kind, self._name, query)

    async def cancel(self, task_id: str) -> Json:
        await self._change(task_id, lambda run: _cancel(run, self._actor))
        return await self.get(task_id)

    async def settled(self, task_id: str, seconds: float) -> Json:
        """The task once it has ended or needs input, or as it is when the time is up."""
        await self._workflows.wait(
            task_id, lambda run: views.state_of(run) is not State.WORKING or None, seconds
        )
        return await self.get(task_id)

    async def changes(self, task: Json, quiet_seconds: float) -> AsyncIterator[Json | None]:
        """The task at each change of its status, and None after each quiet spell."""
        seen = _mark(task)

        def changed(run: Run) -> Json | None:
            now = views.task_view(run)
            return now if _mark(now) != seen else None

        while not self._engine.notifications.closing:
            found = await self._workflows.wait(task["id"], changed, quiet_seconds)
            seen = _mark(found) if found else seen
            yield found
        raise UnavailableError("The server is stopping")

    async def _start(self, message: Incoming) -> str:
        key, context_id = views.KEY_PREFIX + message.id, message.context_id or str(uuid4())
        if self._kind is Kind.WORKFLOW:
            return await self._workflows.start(
                StartWorkflowRequest(
                    name=self._name,
                    input=_workflow_content(message, context_id),
                    correlation_id=context_id,
                    idempotency_key=key,
                    idempotency_strategy="RETURN_EXISTING",
                    labels=dict(message.labels),
                )
            )
        if not (message.text.strip() or message.data or message.files):
            raise InvalidError("The message has neither text nor data nor a file")
        request = AgentStartRequest(
            name=self._name,
            prompt=message.text,
            context=message.data,
            media=list(message.files),
            session_id=context_id,
            labels=dict(message.labels),
            idempotency_key=key,
        )
        return (await Agents(self._engine, self._actor).start(request)).execution_id

    async def _change(self, task_id: str, command: Callable[[Run], None]) -> None:
        await self.get(task_id)  # a run's name never changes, so this check cannot go stale
        await self._engine.apply(task_id, command)

    def _own(self, run: Run) -> Run:
        execution = run.execution
        if (execution.kind, execution.name) != (self._kind, self._name) or not views.is_task(
            execution
        ):
            raise self._unknown(run.id)
        return run

    def _unknown(self, task_id: str) -> NotFoundError:
        """The same words for a task that is another's as for one that does not exist."""
        return NotFoundError(f"'{self._name}' has no task {task_id}")


def _answer(run: Run, message: Incoming, actor: str, caller: Key | None) -> None:
    key, context_id = views.KEY_PREFIX + message.id, views.context_of(run.execution)
    if not has_all(run.execution.labels, dict(message.labels)):
        raise InvalidError(f"The labels of task {run.id} cannot be changed")
    if message.context_id not in ("", context_id):
        raise InvalidError(f"Task {run.id} is not in the context '{message.context_id}'")
    if key == views.start_key(run.execution) or any(
        pause.answer_key == key for pause in run.pauses.values()
    ):
        return
    if not run.is_live:
        raise ConflictError(f"Task {run.id} is {views.state_of(run)}, and takes no more messages")
    pause = pauses.current(run)
    if pause is None:
        raise RpcError(Code.UNSUPPORTED_OPERATION, f"Task {run.id} is not waiting for input")
    if isinstance(run, AgentRun):
        # A `pauseId` may name another of the run's pauses.
        pause = run.pauses.get(str(message.data.get("pauseId")), pause)
        if caller and not isinstance(pause.request, Question | Choice | AwaitedMessage):
            caller.require(Need.ANSWER, "a decision that waits for a person")
        words = {"result": message.text} if message.text.strip() else {}
        answers.respond(run, message.data | words, key, None, actor)
        return
    # Nothing else tells a question for the caller from an approval of what the caller asked for.
    if caller and run.by_id[pause.id].input.get("callerMayAnswer") is not True:
        caller.require(Need.ANSWER, "a HUMAN task without `callerMayAnswer: true`")
    output = _workflow_content(message, context_id)
    pause.answer_key = key
    from_outside(run, TaskResult(run.id, pause.id, TaskStatus.COMPLETED, output), actor)


def _cancel(run: Run, actor: str) -> None:
    if not run.is_live:
        raise RpcError(Code.TASK_NOT_CANCELABLE, f"Task {run.id} is {views.state_of(run)} already")
    terminate(run, "Canceled by the A2A caller", actor)


def _workflow_content(message: Incoming, context_id: str) -> Json:
    ours = {views.TEXT: message.text, views.MESSAGE_ID: message.id, views.CONTEXT_ID: context_id}
    return within_limits(message.data | ours)


def _mark(task: Json) -> tuple[str, str | None]:
    """One question can follow another with no other state in between."""
    status = task["status"]
    return status["state"], status.get("message", {}).get("messageId")
