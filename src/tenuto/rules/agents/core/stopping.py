"""A stop: calls under way may finish, since they are paid for. Nothing else is waited for."""

from tenuto.model.records import Executor, Intervention
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.tasks.lifecycle import finish
from tenuto.rules.tasks.parking import wake_all


def stop(run: AgentRun, actor: str) -> None:
    if not run.is_live or run.stopping:
        return
    run.control.stopping = run.changes.execution = True
    run.execution.ended_by = actor
    record_intervention(run, None)
    wake_all(run)
    for task in list(run.unfinished.values()):
        if task.executor is Executor.PERSON or not task.started:
            finish(run, task, TaskStatus.CANCELED, reason="The run was stopped.")


def tasks_ended(run: AgentRun) -> int:
    return len(run.tasks) - len(run.unfinished)


def record_intervention(run: AgentRun, signal: str | None) -> None:
    run.control.interventions = [*run.control.interventions, Intervention(tasks_ended(run), signal)]
