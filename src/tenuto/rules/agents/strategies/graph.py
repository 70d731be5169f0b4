"""`graph`: the run's one turn is a walk through a LangGraph graph.

The nodes of a step work at once, on the same state. When all have finished, their writes are
applied in order, and their edges say which nodes make up the next step.
"""

from tenuto.model.codec import encode
from tenuto.model.errors import InvalidError
from tenuto.model.graphs import END, START
from tenuto.model.limits import MAX_GRAPH_STATE_BYTES
from tenuto.model.records import TaskRecord, Visit, Walk
from tenuto.model.tasks import HUMAN, SUB_WORKFLOW, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty, replan
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.ending.outcome import STOPPED, conclude, propose
from tenuto.rules.agents.errands import answer_of
from tenuto.rules.agents.graphs.chart import Chart
from tenuto.rules.agents.graphs.state import answer_in, first_state, written
from tenuto.rules.agents.graphs.visits import DUTY_NAME, Visiting, place_of
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.steering.controls import stop
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.transcript import prompt_of
from tenuto.rules.agents.teams.children import fail_for_want_of
from tenuto.rules.tasks.lifecycle import end


def chart_of(agent: Agent) -> Chart:
    assert agent.chart is not None
    return agent.chart


def _set_out(run: AgentRun) -> None:
    graph = chart_of(run.agent).graph
    if graph.is_subgraph:
        state = run.input.get("state", {})
    else:
        state = run.execution.variables | first_state(graph, prompt_of(run))
    run.progress.walk = Walk(state, [Visit(START)])
    replan(run, STEP.name)


def _step(run: AgentRun) -> None:
    """Begin the visits, or after an operator's retry those that are left."""
    if run.progress.stopping:
        replan(run)
        return
    replan(run, MERGE.name)
    for visiting in _visitings(run):
        visiting.go_on()


def _task_ended(run: AgentRun, task: TaskRecord) -> None:
    if task.type in (HUMAN, SUB_WORKFLOW):
        answered = _was_awaited(run, task)
    else:
        answered = answer_of(run, task) is not None
    if not answered or run.progress.stopping:
        return
    visiting = Visiting(run, chart_of(run.agent), _walk(run), place_of(task))
    try:
        visiting.go_on()
    except InvalidError as error:
        if task.type == HUMAN:
            visiting.ask_person(f"That answer cannot be used. {error}")
        else:
            task.failed_run = True
            end(run, WorkflowStatus.FAILED, f"The answer of {task.ref} cannot be used: {error}")


def _was_awaited(run: AgentRun, task: TaskRecord) -> bool:
    if run.progress.stopping:
        return False
    if task.status is TaskStatus.COMPLETED:
        if task.type == SUB_WORKFLOW and task.output.get("finishReason") == STOPPED:
            stop(run, actor="")  # a subgraph that was stopped has no state to hand back
        return True
    if task.type == SUB_WORKFLOW:
        fail_for_want_of(run, task)
    else:
        replan(run, STEP.name)  # an operator's retry asks again
        end(run, WorkflowStatus.FAILED, f"{task.ref} ended as {task.status}: {task.reason}")
    return False


def _merge(run: AgentRun) -> None:
    if run.progress.stopping:
        conclude(run, STOPPED)
        return
    try:
        walk = _next_step(run)
    except InvalidError as error:
        replan(run, MERGE.name)  # an operator's retry must not get past this
        end(run, WorkflowStatus.FAILED, str(error))
        return
    if walk.visits:
        run.progress.walk = walk
        replan(run, STEP.name)
    else:
        run.progress.walk = None
        propose(run, "STOP", answer_in(walk.state), {"state": walk.state})


def _next_step(run: AgentRun) -> Walk:
    graph, walk = chart_of(run.agent).graph, _walk(run)
    state, following = walk.state, []
    for visiting in _visitings(run):
        state = written(graph, state, visiting.writes() or {})
        following += visiting.successors()
    if (size := len(encode(state))) > MAX_GRAPH_STATE_BYTES:
        raise InvalidError(f"The state is {size} bytes, and the limit is {MAX_GRAPH_STATE_BYTES}")
    # A node works once in a step however many edges lead to it, and once more for each `Send`.
    names = sorted({visit.node for visit in following if visit.input is None} - {END})
    visits = [*map(Visit, names), *(visit for visit in following if visit.input is not None)]
    if visits and walk.step >= graph.recursion_limit:
        raise InvalidError(f"The graph did not end within its recursion limit of {walk.step} steps")
    return Walk(state, visits, walk.step + 1)


def _walk(run: AgentRun) -> Walk:
    assert run.progress.walk is not None
    return run.progress.walk


def _visitings(run: AgentRun) -> list[Visiting]:
    chart, walk = chart_of(run.agent), _walk(run)
    return [Visiting(run, chart, walk, place) for place in range(len(walk.visits))]


def _calls_a_model(agent: Agent) -> bool:
    return any(node.llm_node for node in chart_of(agent).nodes.values())


WALK = Duty("graph", _set_out)
STEP = Duty(DUTY_NAME, _step, _task_ended)
MERGE = Duty("graph_merge", _merge)
STRATEGY = Strategy(WALK, (STEP, MERGE), needs_model=_calls_a_model)
