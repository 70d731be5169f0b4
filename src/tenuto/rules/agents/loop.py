"""The agent loop: call the model, run the tools that it asks for, and go round until it answers.

Each call is a task, so each is a checkpoint. When none is unfinished, the agenda says what is next.
"""

from tenuto.model.chat import Message
from tenuto.model.codec import as_text
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import model_turn
from tenuto.rules.agents.agenda import Phase, replan
from tenuto.rules.agents.calling import tools, unknown_outcomes
from tenuto.rules.agents.ending.outcome import STOPPED, conclude
from tenuto.rules.agents.people import pauses, verdicts
from tenuto.rules.agents.phases import DUTIES, PHASES, duties_in
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.strategy import give_up
from tenuto.rules.agents.strategies.table import STRATEGIES


def decide(run: AgentRun) -> None:
    while run.execution.status is WorkflowStatus.RUNNING:
        if run.unhandled:
            _handle_ended_task(run)
        elif run.unfinished:
            break
        elif run.progress.agenda:
            _take_up(run, *run.progress.agenda)
        else:
            _next_turn(run)


def _take_up(run: AgentRun, first: str, *rest: str) -> None:
    if first in PHASES:
        replan(run, *duties_in(first, run.agent), *rest)
    else:
        replan(run, *rest)
        DUTIES[first].begin(run)


def _handle_ended_task(run: AgentRun) -> None:
    task = run.unhandled.popleft()
    task.handled = True
    run.touch(task)
    if task.status in (TaskStatus.CANCELED, TaskStatus.TIMED_OUT):
        run.on_abandoned(task)
    pause = run.pauses.get(task.id)
    if task.duty:
        if pause and pause.kind:
            pauses.announce(run)  # the next in line
        if ended := DUTIES[task.duty].ended:
            ended(run, task)
    elif task.type == LLM_CHAT_COMPLETE:
        model_turn.ended(run, task)
    elif pause and pause.calls and verdicts.are_in(run, task):
        verdicts.carry_out(run, pause, task)
    elif pause and pause.calls:
        tools.reviewed(run, pause, pauses.verdict_of(task))
    elif task.in_doubt:
        unknown_outcomes.settle(run, task)
    else:
        tools.ended(run, task)


def _next_turn(run: AgentRun) -> None:
    progress = run.progress
    if not run.messages:
        run.say(Message("user", _opening(run), media=run.input["media"] or None))
        replan(run, Phase.OPENING)
        return
    tools.report_results(run)
    if progress.stopping:
        conclude(run, STOPPED)
    elif progress.turn_judged < progress.turn and duties_in(Phase.CONTINUING, run.agent):
        progress.turn_judged = progress.turn
        replan(run, Phase.CONTINUING)
    elif progress.turn >= run.agent.max_turns:
        strategy = STRATEGIES.get(run.agent.strategy)
        (strategy.out_of_turns if strategy else give_up)(run)
    else:
        for note in progress.notes:
            run.say(Message("user", note))
        progress.seen_signals = [*progress.seen_signals, *progress.notes]
        progress.notes = []
        progress.turn += 1
        replan(run, Phase.ASKING)


def _opening(run: AgentRun) -> str:
    """The prompt, after the context that the run started with."""
    prompt: str = run.input["prompt"]
    if context := run.input["context"]:
        return f"Context: {as_text(context)}\n\n{prompt}".rstrip()
    return prompt
