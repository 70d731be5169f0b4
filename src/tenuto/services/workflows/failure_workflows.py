"""Starting the failureWorkflow of a failed run."""

import logging
from functools import partial

from msgspec.structs import replace

from tenuto.engine.engine import Engine
from tenuto.model.codec import Json, from_python, within_limits
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.records import Execution
from tenuto.model.tasks import SUCCESSFUL, TaskStatus
from tenuto.model.traces import about
from tenuto.model.workflows import StartWorkflowRequest
from tenuto.rules.tasks.children import depth_below
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.failure import could_not_start, failure_workflow_name
from tenuto.rules.workflows.run import WorkflowRun
from tenuto.services.views import workflow_view
from tenuto.services.workflows.launch import prepare

log = logging.getLogger(__name__)


async def start_failure_workflow(engine: Engine, failed_id: str, failure_id: str) -> None:
    """Idempotent, since the new run's id was chosen beforehand."""
    try:
        request, depth, failed = await engine.read(failed_id, _request)

        def count(execution: Execution) -> None:
            execution.depth = depth  # or one that names itself would fail for ever

        launch = await prepare(engine, request)
        await launch.under_budgets_of(failed).create(failure_id, count)
    except (InvalidError, NotFoundError) as error:
        log.warning(
            "The failureWorkflow of %s could not start: %s",
            failed_id,
            error,
            extra=about(failed_id),
        )
        note = partial(could_not_start, failure_id=failure_id, reason=str(error))
        await engine.apply(failed_id, note)


def _request(run: Run) -> tuple[StartWorkflowRequest, int, Execution]:
    assert isinstance(run, WorkflowRun)
    execution, definition = run.execution, run.plan.definition
    request = StartWorkflowRequest(
        failure_workflow_name(run, definition),
        definition.failure_workflow_version or None,
        _input(run),
        execution.correlation_id,
        task_to_domain=execution.task_to_domain,
        labels=execution.labels,
    )
    return request, depth_below(execution), replace(execution)


def _input(run: Run) -> Json:
    execution = run.execution
    facts = {"workflowId": run.id, "reason": execution.reason, "failureStatus": execution.status}
    failed = [task for task in run.latest.values() if task.status not in SUCCESSFUL]
    if failed:  # the others were cancelled because of it
        facts["failureTaskId"] = min(failed, key=lambda t: t.status is TaskStatus.CANCELED).id
    given = run.input | from_python(facts)
    # A chain of failures would otherwise double in size at each link.
    own_input = {key: value for key, value in run.input.items() if key != "failedWorkflow"}
    view = workflow_view(run) | {"input": own_input}
    view.pop("labels", None)  # an input may be shown to a model
    try:
        return within_limits(given | {"failedWorkflow": from_python(view)})
    except InvalidError:
        return within_limits(given | {"failedWorkflow": {"workflowId": run.id}})
