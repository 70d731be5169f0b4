"""A workflow's run."""

from tenuto.model.codec import Json, within_limits
from tenuto.model.errors import InvalidError
from tenuto.model.records import Doer, Rows, TaskRecord
from tenuto.model.tasks import AGENT, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.expressions import reveal
from tenuto.rules.tasks.lifecycle import owe_cancel
from tenuto.rules.tasks.run import Run, Secrets, Surroundings
from tenuto.rules.workflows.plan import JOIN, Plan
from tenuto.rules.workflows.scope import RunScope


class WorkflowRun(Run):
    def __init__(self, rows: Rows, plan: Plan, surroundings: Surroundings) -> None:
        super().__init__(rows, surroundings)
        self.plan = plan
        # For each open JOIN, the members that it still waits for.
        self.outstanding = {
            task.ref: self.unsettled(plan.nodes[task.ref].task.join_on)
            for task in self.unfinished.values()
            if task.type == JOIN and task.doer is Doer.RULES
        }

    def unsettled(self, refs: list[str]) -> set[str]:
        return {ref for ref in refs if ref not in self.latest or not self.latest[ref].handled}

    def task_input(self, task: TaskRecord, secrets: Secrets | None = None) -> Json:
        if secrets is None or not task.secrets:
            return task.input
        return reveal(task.input, task.secrets, secrets)

    def closing_output(self) -> Json:
        """A workflow whose output is beyond the limits has none, and so cannot complete."""
        if not self.plan.definition.output_parameters:
            return next(reversed(self.tasks.values())).output if self.tasks else {}
        try:
            return within_limits(self.plan.output.evaluate(RunScope(self))[0])
        except InvalidError as error:
            if self.execution.status is WorkflowStatus.COMPLETED:
                self.execution.status = WorkflowStatus.FAILED
                self.execution.reason = f"outputParameters: {error}"
            return {}

    def takes_updates(self, task: TaskRecord) -> bool:
        return task.doer is not Doer.RULES

    def on_poll(self, task: TaskRecord) -> None:
        """A workflow's task keeps the definition that it was scheduled with."""

    def on_abandoned(self, task: TaskRecord) -> None:
        # An earlier attempt may have started the agent even if this one never ran.
        if task.type == AGENT and (task.poll_count or task.retry_count):
            owe_cancel(self, task)

    def on_end(self) -> None:
        # After a workflow that completes, another may still come to answer its waiting agents.
        if self.execution.status is not WorkflowStatus.COMPLETED:
            for task in self.tasks.values():
                if left_waiting(task):
                    owe_cancel(self, task)


def left_waiting(task: TaskRecord) -> bool:
    """Whether this is an AGENT task that completed because its run paused."""
    return (
        task.type == AGENT
        and task.status is TaskStatus.COMPLETED
        and task.output.get("waiting") is True
    )
