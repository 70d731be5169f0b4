"""A new workflow run."""

from tenuto.model.records import Execution, Kind, Rows
from tenuto.model.workflows import StartWorkflowRequest
from tenuto.rules.workflows.plan import Plan


def first_rows(
    execution_id: str, plan: Plan, definition_hash: str, request: StartWorkflowRequest, now: int
) -> Rows:
    definition = plan.definition
    execution = Execution(
        id=execution_id,
        kind=Kind.WORKFLOW,
        name=definition.name,
        version=definition.version,
        definition=definition_hash,
        root_id=execution_id,
        created=now,
        deadline=plan.deadline_from(now),
        variables=definition.variables,
        correlation_id=request.correlation_id,
        start_key=request.idempotency_key,
        priority=request.priority,
        task_to_domain=request.task_to_domain,
        created_by=request.created_by,
    )
    return Rows(execution, definition.input_template | request.input)
