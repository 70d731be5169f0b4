"""Callbacks: workers that watch a run. It waits for each, and does not act on what they return."""

from functools import partial

from tenuto.model.agent_controls import Position
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import queue_name
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.run import AgentRun


def _duty(position: Position) -> Duty:
    return Duty(position, partial(_call, position), _ended, partial(_workers, position))


def _workers(position: Position, agent: Agent) -> list[str]:
    return [each.task_name for each in agent.config.callbacks if each.position == position]


def _call(position: Position, run: AgentRun) -> None:
    for place, worker in enumerate(_workers(position, run.agent)):
        if run.progress.stopping and not _is_polled(run, worker):
            continue  # a stopped run must end, and this worker may never come
        ref = f"{run.agent.config.name}_{position}{f'_{place}' if place else ''}"
        task = ask_worker(run, position, worker, f"{ref}__{run.progress.turn}", {})
        _inform(position, run, task)


def _inform(position: Position, run: AgentRun, task: TaskRecord) -> None:
    """One argument only: the SDK passes all that it gets, to functions that may take just one."""
    if position == "after_model":
        task.input = {"llm_result": run.reply_text()}
    elif position == "after_agent":
        assert run.progress.draft is not None
        task.input = {"llm_result": run.progress.draft.answer or ""}
    else:
        if position == "after_tool":
            tools.report_results(run)
        task.history = len(run.messages)


def _is_polled(run: AgentRun, worker: str) -> bool:
    domain = run.execution.task_to_domain.get(worker, "")
    return run.surroundings.polled_lately(queue_name(worker, domain))


def _ended(run: AgentRun, task: TaskRecord) -> None:
    if not run.progress.stopping:
        answer_of(run, task)


BEFORE_AGENT, AFTER_AGENT = _duty("before_agent"), _duty("after_agent")
BEFORE_MODEL, AFTER_MODEL = _duty("before_model"), _duty("after_model")
BEFORE_TOOL, AFTER_TOOL = _duty("before_tool"), _duty("after_tool")
