"""What a run was at the start of each turn. A checkpoint stores only what has changed."""

from collections.abc import Iterable

from msgspec.structs import replace

from tenuto.model import records
from tenuto.model.codec import Json, encode
from tenuto.model.errors import ConflictError
from tenuto.model.records import AgentState, Checkpoint, Rows, TaskRecord
from tenuto.model.usage import Tokens, tokens_in
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.core.run import AgentRun


def take_checkpoint(run: AgentRun) -> None:
    last = run.last_checkpoint or _in_full(run, run.tasks.values())
    now = Checkpoint(len(run.messages), replace(run.carryover), run.execution.variables)
    run.last_checkpoint = now
    run.new_checkpoint = Checkpoint(
        now.messages,
        None if now.carryover == last.carryover else now.carryover,
        None if _same(now.variables, last.variables) else now.variables,
    )


def rows_at_turn(run: AgentRun, turn: int) -> Rows:
    """The run as it was just before that turn. The rows share their payloads with the run's."""
    tasks = list(run.tasks.values())
    starts = (at for at, task in enumerate(tasks) if task.checkpoint and task.iteration == turn)
    if (first := next(starts, None)) is None:
        raise ConflictError(f"Run {run.id} has no record of its state at turn {turn}")
    checkpoint, earlier = _in_full(run, tasks[: first + 1]), tasks[:first]
    assert checkpoint.carryover is not None and checkpoint.variables is not None
    # The loop begins the turn itself, so that the restored run has a checkpoint for it too.
    state = AgentState(records.BetweenTurns(), "next_turn", turn=turn - 1, checked_turn=turn - 1)
    state.carryover = replace(checkpoint.carryover)
    state.start_model, state.owner = run.state.start_model, run.state.owner
    for task in earlier:
        if task.model and (tokens := tokens_in(task.output)):
            add_usage(state, tokens)
    execution = replace(run.execution, agent=state, variables=checkpoint.variables)
    execution.status, execution.ended, execution.output = WorkflowStatus.RUNNING, 0, {}
    execution.reason = execution.ended_by = ""
    return Rows(
        execution,
        run.input,
        tasks=[replace(task) for task in earlier],
        messages=[
            records.StoredMessage(message) for message in run.messages[: checkpoint.messages]
        ],
        pauses=[replace(p) for p in run.pauses.values() if p.task < tasks[first].seq],
        past=run.past,
    )


def add_usage(state: AgentState, tokens: Tokens) -> None:
    if tokens.estimated:
        before = state.estimated_tokens
        more = {"prompt": tokens.prompt_tokens, "completion": tokens.completion_tokens}
        state.estimated_tokens = {kind: before.get(kind, 0) + more[kind] for kind in more}
    else:
        state.prompt_tokens += tokens.prompt_tokens
        state.completion_tokens += tokens.completion_tokens


def _in_full(run: AgentRun, tasks: Iterable[TaskRecord]) -> Checkpoint:
    full = Checkpoint(0, records.Carryover(), run.input["context"])
    for checkpoint in filter(None, (task.checkpoint for task in tasks)):
        full.messages = checkpoint.messages
        full.carryover = checkpoint.carryover or full.carryover
        full.variables = full.variables if checkpoint.variables is None else checkpoint.variables
    return full


def _same(one: Json | None, other: Json | None) -> bool:
    """As JSON, since Python takes true for 1."""
    return one is other or encode(one) == encode(other)
