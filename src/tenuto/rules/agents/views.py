"""What can be seen of a run while it works: its text so far, and the workers that it lacks."""

from collections.abc import Callable

from tenuto.model.codec import as_text
from tenuto.model.records import Finish, Handoff, Review, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.config.teams import router_name
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.hooks.guardrails import ON_ANSWER
from tenuto.rules.tasks.claims import queue_of
from tenuto.rules.tasks.run import Run


def current_text(run: Run, in_flight: Callable[[TaskRecord], str]) -> str:
    """The latest turn's text, and in the end the answer. A failed attempt or run has none."""
    if not isinstance(run, AgentRun):
        return ""
    if not run.is_live:
        return _answer(run)
    if ON_ANSWER.wanted(run.agent):
        return ""
    if isinstance(run.state.phase, Review | Handoff | Finish):
        return run.draft.answer or ""
    call, first_parts = run.last_model_call(), run.text_of(run.carryover.answer_parts)
    if call and call.status is TaskStatus.IN_PROGRESS:
        return first_parts + in_flight(call)
    if call and call.reply is not None and not first_parts:
        return run.messages[call.reply].message
    return first_parts


def hides_child(parent: Run, task_id: str) -> bool:
    """Whether a guardrail has yet to pass what the task's child says, or it only picks a member."""
    if not isinstance(parent, AgentRun):
        return False
    task, agent = parent.by_id.get(task_id), parent.agent
    if task is None or task.name == router_name(agent.config) or ON_ANSWER.wanted(agent):
        return True
    return task.name in agent.tools and bool(agent.tools[task.name].guardrails)


def _answer(run: AgentRun) -> str:
    output = run.execution.output
    answer = output.get("text", output.get("result"))  # with `text`, `result` is an object
    completed = run.execution.status is WorkflowStatus.COMPLETED
    return as_text(answer) if completed and answer is not None else ""


def missing_workers(run: AgentRun) -> list[str]:
    """The queues in which the run has a task waiting, and which nobody has polled lately."""
    queues = {
        queue
        for task in run.unfinished.values()
        if (queue := queue_of(task))
        if task.domain or not run.environment.has_handler(task.type)  # or only a limit holds it
    }
    return sorted(queue for queue in queues if not run.environment.polled_lately(queue))
