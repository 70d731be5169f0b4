"""What a passthrough worker tells of its progress. It is displayed, and nothing is run for it."""

from tenuto.model import passthrough
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.codec import Json, as_text, from_python
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.passthrough import PASSTHROUGH, PASSTHROUGH_FLAG, WORKER_REF
from tenuto.model.records import Executor, Rows
from tenuto.model.tasks import UNFINISHED, TaskStatus
from tenuto.rules.agents.commands.start import first_rows
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.strategies.passthrough import SHOWN
from tenuto.rules.tasks.lifecycle import finish, schedule

# Never `done`, `error` or `waiting`: only the run itself may say those.
_RELAYED = (
    "thinking", "tool_call", "tool_result", "context_condensed", "subagent_start", "subagent_stop",
)  # fmt: skip
_RECORD_SECONDS = 24 * 3600  # so that a record ends even if its worker dies


def relay(run: AgentRun, event: passthrough.PushedEvent) -> None:
    """Workers push without waiting, so an event may come too late for the stream."""
    require_passthrough(run)
    if run.is_live and event.type in _RELAYED:
        fields = from_python(event)
        run.emit(fields.pop("type"), **fields)
        run.changes.execution = True


def show(run: AgentRun, shown: passthrough.ShownTask) -> str:
    require_passthrough(run)
    if shown.reference_task_name == WORKER_REF:
        raise InvalidError(f"The reference '{WORKER_REF}' belongs to the worker's own task")
    if not any(task.step == PASSTHROUGH for task in run.unfinished.values()):
        raise ConflictError(f"Run {run.id} has no worker at work")
    task = run.new_task(
        SHOWN.name, shown.reference_task_name, shown.type, shown.task_def_name, Executor.RULES
    )
    task.input = shown.input_data
    if shown.sub_workflow_param:
        task.sub_workflow_id = shown.sub_workflow_param.execution_id
    schedule(run, task)
    return task.id


def end_shown(run: AgentRun, ref: str, status: TaskStatus, output: Json, worker_id: str) -> None:
    task = run.latest.get(ref)
    if task is None or task.step != SHOWN.name:
        raise NotFoundError(f"No worker has added a task '{ref}' to {run.id}")
    task.worker_id = worker_id
    if task.status in UNFINISHED:
        finish(run, task, status, output)
    else:  # the worker's own result came before this report
        task.status, task.output = status, output
        run.touch(task)


def recorder(subagent: passthrough.Subagent) -> Agent:
    """A passthrough agent with no worker, whose run only waits to be completed."""
    settings = {"timeoutSeconds": _RECORD_SECONDS, "metadata": {PASSTHROUGH_FLAG: True}}
    return Agent({"name": subagent.workflow_name} | settings)


def record_rows(
    id: str,
    subagent: passthrough.Subagent,
    definition_hash: str,
    root_id: str,
    now: int,
    labels: dict[str, str],
) -> Rows:
    request = AgentStartRequest(prompt=as_text(subagent.input), labels=labels)
    rows = first_rows(id, recorder(subagent), definition_hash, request, None, now)
    rows.execution.parent_id, rows.execution.root_id = subagent.parent_workflow_id, root_id
    return rows


def complete_record(run: AgentRun, output: Json) -> None:
    require_passthrough(run)
    if run.agent.workers:
        raise ConflictError(f"Run {run.id} is completed by its worker's task")
    if run.is_live:
        finish(run, run.latest[WORKER_REF], TaskStatus.COMPLETED, output)


def require_passthrough(run: AgentRun) -> None:
    if run.agent.strategy != PASSTHROUGH:
        raise ConflictError(f"Run {run.id} is run by the server, and takes no worker's reports")
