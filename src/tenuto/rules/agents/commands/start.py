"""A new agent run."""

from tenuto.model.agent_client import AgentStartRequest, Owner
from tenuto.model.codec import Json
from tenuto.model.records import AgentState, BudgetUsage, Execution, Kind, Rows, SessionHistory
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.workers import domains

NOBODY = Agent({"name": "unstarted"})


def first_rows(
    execution_id: str,
    agent: Agent,
    definition_hash: str,
    request: AgentStartRequest,
    owner: Owner | None,
    now: int,
) -> Rows:
    timeout = (
        request.timeout_seconds if request.timeout_seconds > 0 else agent.config.timeout_seconds
    )
    budget = request.budget or agent.budget
    execution = Execution(
        id=execution_id,
        kind=Kind.AGENT,
        name=agent.config.name,
        version=request.version or 1,
        definition=definition_hash,
        root_id=execution_id,
        created=now,
        deadline=now + timeout * 1000 if timeout > 0 else 0,
        variables=request.context,
        caller_state=request.state,
        correlation_id=request.idempotency_key,
        session_id=request.session_id,
        session_history=_session_history(agent) if request.session_id else None,
        task_to_domain=domains(agent, request.run_id),
        agent=AgentState(owner=owner, start_model=request.model),
        budget_usage=BudgetUsage(budget) if budget else None,
        budgets=[execution_id] if budget else [],
        prices=agent.prices,
        labels=request.labels,
    )
    given: Json = {
        "prompt": request.prompt,
        "media": request.media,
        "context": request.context,
        "session_id": request.session_id,
    }
    if request.static_plan is not None:
        given["static_plan"] = request.static_plan
    return Rows(execution, given)


def _session_history(agent: Agent) -> SessionHistory | None:
    """A caller who brings the history has no use for the server's."""
    memory = agent.config.memory
    brought = memory and memory.messages and not memory.with_session
    return None if brought else SessionHistory(agent.config.name)


def derives_from_key(execution_id: str) -> bool:
    """Only such an id can be known before its run exists. It is a version 3 UUID."""
    return len(execution_id) == 36 and execution_id[14] == "3"


def tombstone(execution_id: str, definition_hash: str, reason: str, now: int) -> Rows:
    """A run that was cancelled before it began. A start that comes late finds it, and stops."""
    rows = first_rows(execution_id, NOBODY, definition_hash, AgentStartRequest(), None, now)
    rows.execution.status = WorkflowStatus.TERMINATED
    rows.execution.reason, rows.execution.ended = reason, now
    return rows
