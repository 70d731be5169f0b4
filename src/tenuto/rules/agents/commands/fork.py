"""A fork's first rows: the original at the start of a turn, and that turn's results so far."""

from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from tenuto.model.codec import encode
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError
from tenuto.model.recordings import Answer
from tenuto.model.records import (
    APPROVAL_STEP,
    MODEL_STEP,
    TOOLS_STEP,
    AgentState,
    Copy,
    Rewind,
    Rows,
    StoredMessage,
    TaskRecord,
    WorldState,
)
from tenuto.model.tasks import SUB_WORKFLOW, TaskStatus
from tenuto.model.worlds import RecordedCall, World, as_output
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.discovered import sources_of
from tenuto.rules.agents.core.checkpoints import rows_at_turn
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.world import holds_the_fork
from tenuto.rules.agents.hooks.budgets import TOP_UP
from tenuto.rules.agents.hooks.stand_ins import HOLD
from tenuto.rules.agents.turn.unknown_outcomes import UNKNOWN_OUTCOME
from tenuto.rules.tasks.children import child_id_of
from tenuto.rules.tasks.run import Run

_NEVER_COPIED = (APPROVAL_STEP, TOP_UP.name, HOLD.name, UNKNOWN_OUTCOME.name)


def rewind(
    run: AgentRun,
    answers: Mapping[str, Answer],
    at: str,
    agent: Agent,
    result: object = None,
    message: str = "",
) -> Rewind:
    """`answers` holds the results of the run's tasks as they came in, by task id."""
    step = _first_attempt(run, at)
    turn = step.iteration
    back = _at_turn(run, turn, agent) if turn > 1 else _at_start(run, agent)
    back.state.rewound = True
    first = turn if turn > 1 else 0
    for task in run.tasks.values():
        answer = answers.get(task.id)
        is_before = task.iteration >= first and _began(run, task).seq < step.seq
        if is_before and answer and _is_copied(task, answer):
            back.copies.append(Copy(task.ref, task.iteration, _as_recorded(task, answer)))
    if result is not None:
        back.copies.append(Copy(at, turn, _given(step, result), "given"))
    replies = {task.ref for task in run.tasks.values() if task.step == MODEL_STEP}
    if reply := next((copy for copy in back.copies if copy.ref in replies), None):
        reply.note = message  # the model has spoken in this turn, so it reads this in the next
    elif message:
        back.state.control.notes = [*back.state.control.notes, message]
    return back


def _first_attempt(run: AgentRun, at: str) -> TaskRecord:
    if at not in run.latest:
        known = ", ".join(list(run.latest)[-20:]) or "none"
        raise NotFoundError(f"Run {run.id} has no task '{at}'. Its latest tasks are: {known}")
    return _began(run, run.latest[at])


def _began(run: AgentRun, task: TaskRecord) -> TaskRecord:
    while task.retry_of in run.tasks:
        task = run.tasks[task.retry_of]
    return task


def _at_start(run: AgentRun, agent: Agent) -> Rewind:
    """Setup is gone through again, since another agent may need more of it."""
    state = AgentState()
    first = next((task.checkpoint for task in run.tasks.values() if task.checkpoint), None)
    if first and first.carryover:
        state.control.notes = first.carryover.seen_signals
    return Rewind(agent.source, state)


def _at_turn(run: AgentRun, turn: int, agent: Agent) -> Rewind:
    rows = rows_at_turn(run, turn)
    _check_fit(run, agent)
    state = rows.execution.agent
    assert state is not None
    spent = {"prompt": state.prompt_tokens, "completion": state.completion_tokens}
    state.copied_tokens = {
        kind: spent[kind] + state.estimated_tokens.get(kind, 0) for kind in spent
    }
    state.prompt_tokens, state.completion_tokens, state.estimated_tokens = 0, 0, {}
    for task in rows.tasks:
        task.source, task.node, task.owes_cancel = "copied", "", False
        task.failed_run = task.interrupted = False  # so a retry of the fork leaves it alone
        if task.type == SUB_WORKFLOW and task.poll_count:
            task.sub_workflow_id = child_id_of(task)
    messages = [(stored.message, stored.result_of) for stored in rows.messages]
    return Rewind(agent.source, state, rows.execution.variables, rows.tasks, messages, rows.pauses)


def _check_fit(run: AgentRun, agent: Agent) -> None:
    """The turns that are copied must make sense to the agent that goes on from them."""

    def shape(of: Agent) -> dict[str, object]:
        return {
            "strategy": of.strategy,
            "members": list(of.members),
            "instructions function": of.prefix.instructions_worker and of.prefix.instructions_ref,
            "`prefillTools`": of.prefix.prefills,
            "MCP servers and APIs": [(s.listing_ref, s.settings) for s in sources_of(of)],
        }

    before, after = shape(run.agent.declared), shape(agent)
    if changed := next((part for part in before if before[part] != after[part]), None):
        raise ConflictError(
            f"The agent's {changed} can be changed only in a fork at its first turn"
        )


def _is_copied(task: TaskRecord, answer: Answer) -> bool:
    if task.retried or task.step in _NEVER_COPIED or task.failed_run:
        return False
    was_told = task.step == TOOLS_STEP and answer.status is not TaskStatus.CANCELED
    return answer.status is TaskStatus.COMPLETED or (was_told and not task.in_doubt)


def _as_recorded(task: TaskRecord, answer: Answer) -> RecordedCall:
    return RecordedCall(
        task.name, {}, answer.output, answer.status, answer.reason, task.type, answer.replaced
    )


def _given(step: TaskRecord, result: object) -> RecordedCall:
    if step.step == TOOLS_STEP:
        return RecordedCall(step.name, {}, as_output(result), type=step.type, replaced=True)
    if step.type == SUB_WORKFLOW:
        reply = result if isinstance(result, str) else encode(result).decode()
        return RecordedCall(step.name, {}, {"result": reply, "finishReason": "STOP"})
    raise InvalidError(
        f"`result` is for a tool call or a member's turn, and '{step.ref}' is neither"
    )


def enter(rows: Rows, world: World, path: str = "") -> None:
    """Put a run that is about to be created in a recorded world."""
    rows.world, rows.execution.has_world = WorldState(world, path), True


def resume(rows: Rows, back: Rewind, new_id: Callable[[], str]) -> None:
    """Give a new run, which has entered its world, the history that it goes on from."""
    assert rows.world is not None and rows.execution.agent is not None
    back = msgspec.json.decode(encode(back), type=Rewind)  # the run will change it
    back.state.owner, back.state.start_model = None, rows.execution.agent.start_model
    rows.execution.agent = back.state
    if back.variables is not None:
        rows.execution.variables = back.variables
    rows.execution.epoch = max((task.epoch for task in back.tasks), default=0)
    rows.execution.tasks_dropped = back.tasks[-1].seq - len(back.tasks) if back.tasks else 0
    ids = {task.seq: new_id() for task in back.tasks}
    rows.tasks = [replace(task, id=ids[task.seq]) for task in back.tasks]
    rows.pauses = [replace(pause, id=ids[pause.task], answer_key="") for pause in back.pauses]
    rows.messages = [StoredMessage(*each) for each in back.messages]
    rows.world.copies, rows.world.below = back.copies, back.below


def inheritance(parent: Run, task_id: str, is_tool: bool) -> tuple[WorldState, Rewind | None]:
    """A child's world, and its history if it holds the fork's step."""
    assert isinstance(parent, AgentRun) and parent.world is not None
    if task_id not in parent.by_id:
        raise NotFoundError(f"Task {task_id} was removed")
    ref, world = parent.by_id[task_id].ref, parent.world.world
    back = parent.world.below[ref] if holds_the_fork(parent, ref) else None
    world = replace(world, past=[]) if is_tool else world  # a tool hears no conversation
    return WorldState(world, f"{parent.world.path}/{ref}"), back
