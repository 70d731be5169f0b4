"""failureWorkflow: the run that follows one that has failed.

Its id is chosen in the commit that ends the failed run. Starting it is the clean-up of that run's
last task, whose claim passes to another node if this one dies.
"""

from tenuto.model.codec import as_text
from tenuto.model.definitions import WorkflowDef
from tenuto.model.errors import InvalidError
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.expressions import Template
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.scope import RunScope

OUTPUT_KEY = "conductor.failure_workflow"


def request_failure_workflow(run: Run, definition: WorkflowDef) -> None:
    execution = run.execution
    on_purpose = execution.status is WorkflowStatus.COMPLETED or execution.ended_by
    if on_purpose or execution.test or not definition.failure_workflow or not run.tasks:
        return
    task = next(reversed(run.tasks.values()))
    task.owes_failure_workflow = run.environment.new_id()
    execution.output = execution.output | {OUTPUT_KEY: task.owes_failure_workflow}
    run.undispatched.append(task)
    run.touch(task)


def failure_workflow_name(run: Run, definition: WorkflowDef) -> str:
    name = Template({"name": definition.failure_workflow}).evaluate(RunScope(run))[0]["name"]
    if not name:
        raise InvalidError(f"{definition.failure_workflow} names nothing")
    return as_text(name)


def could_not_start(run: Run, failure_id: str, reason: str) -> None:
    if run.execution.output.get(OUTPUT_KEY) == failure_id:
        note = f"The failureWorkflow could not start: {reason}"
        run.execution.output = run.execution.output | {OUTPUT_KEY: note}
        run.changes.execution = True
