"""Callbacks: workers that watch a run. It waits for each, and does not act on what they return."""

from functools import partial

from tenuto.model.agent_controls import Position
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import queue_name
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Step
from tenuto.rules.agents.turn.helper_tasks import ask_worker, when_answered
from tenuto.rules.agents.turn.tool_results import report_results


def callback_ref(agent: Agent, position: str, index: int) -> str:
    return f"{agent.config.name}_{position}{f'_{index}' if index else ''}"


def _call(position: Position, run: AgentRun) -> None:
    for index, worker in enumerate(run.agent.callbacks[position]):
        if run.stopping and not _is_polled(run, worker):
            continue  # a stopped run must end, and this worker may never come
        ref = f"{callback_ref(run.agent, position, index)}__{run.state.turn}"
        _inform(position, run, ask_worker(run, position, worker, ref, {}))


def _inform(position: Position, run: AgentRun, task: TaskRecord) -> None:
    """One argument only: the SDK passes all that it gets, to functions that may take just one."""
    if position == "after_model":
        task.input = {"llm_result": run.reply_text()}
    elif position == "after_agent":
        task.input = {"llm_result": run.draft.answer or ""}
    else:
        if position == "after_tool":
            report_results(run)
        task.history = len(run.messages)


def _is_polled(run: AgentRun, worker: str) -> bool:
    domain = run.execution.task_to_domain.get(worker, "")
    return run.environment.polled_lately(queue_name(worker, domain))


def _step(position: Position) -> Step:
    begin = partial(_call, position)
    return Step(position, begin, when_answered, lambda agent: position in agent.callbacks, True)


BEFORE_AGENT, AFTER_AGENT = _step("before_agent"), _step("after_agent")
BEFORE_MODEL, AFTER_MODEL = _step("before_model"), _step("after_model")
BEFORE_TOOL, AFTER_TOOL = _step("before_tool"), _step("after_tool")
