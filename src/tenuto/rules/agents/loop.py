"""The agent loop: call the model, run the tools that it asks for, and go round until it answers.

Each call is a task, so each is a checkpoint. A run is between turns whenever no task is unfinished.
"""

from tenuto.model.chat import Message
from tenuto.model.codec import as_text
from tenuto.model.tasks import LLM_CHAT_COMPLETE
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import model_turn, pauses, tools
from tenuto.rules.agents.outcome import MAX_TURNS, STOPPED, complete
from tenuto.rules.agents.run import AgentRun


def decide(run: AgentRun) -> None:
    while run.execution.status is WorkflowStatus.RUNNING:
        if run.unhandled:
            _handle_ended_task(run)
        elif run.unfinished:
            break
        else:
            _next_turn(run)


def _handle_ended_task(run: AgentRun) -> None:
    task = run.unhandled.popleft()
    task.handled = True
    run.touch(task)
    pause = run.pauses.get(task.id)
    if task.type == LLM_CHAT_COMPLETE:
        model_turn.ended(run, task)
    elif pause and pause.calls:
        tools.reviewed(run, pause, pauses.verdict_of(task))
    else:
        tools.ended(run, task)


def _next_turn(run: AgentRun) -> None:
    progress = run.progress
    if not run.messages:
        run.say(Message("user", _opening(run)))
    tools.report_results(run)
    if progress.stopping:
        complete(run, STOPPED)
    elif progress.turn >= run.agent.max_turns:
        complete(run, MAX_TURNS)
    else:
        for note in progress.notes:
            run.say(Message("user", note))
        progress.notes = []
        model_turn.begin(run)


def _opening(run: AgentRun) -> str:
    """The prompt, after the context that the run started with."""
    prompt: str = run.input["prompt"]
    if context := run.input["context"]:
        return f"Context: {as_text(context)}\n\n{prompt}".rstrip()
    return prompt
