"""`manual`: before each turn the run pauses, and a person says who speaks."""

from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import do_next
from tenuto.rules.agents.people import pauses
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.discussion import discussion, give_floor
from tenuto.rules.agents.strategies.members import pass_on_signals
from tenuto.rules.tasks.lifecycle import end


def _ask(run: AgentRun, candidates: list[str]) -> None:
    in_order = [name for name in run.agent.members if name in candidates]
    pauses.ask_choice(run, STRATEGY.turn.name, in_order)


def _answered(run: AgentRun, task: TaskRecord) -> None:
    if run.progress.stopping:
        return
    choices = run.pauses[task.id].choices
    if task.status is not TaskStatus.COMPLETED:
        do_next(run, STRATEGY.turn.name)  # an operator's retry asks again
        end(run, WorkflowStatus.FAILED, f"{task.ref} ended as {task.status}: {task.reason}")
    elif name := pauses.choice_in(task.output, choices):
        pass_on_signals(run, run.progress.notes)  # those that came during the pause
        give_floor(run, name)
    else:  # the task routes take any output, where `respond` would have refused it
        _ask(run, choices)


STRATEGY = discussion("manual", _ask, _answered)
