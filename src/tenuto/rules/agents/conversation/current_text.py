"""What a run is saying at this moment, and whether anyone may see that before the run has ended."""

from collections.abc import Callable

from tenuto.model.codec import as_text
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.guardrails.duties import ON_ANSWER
from tenuto.rules.agents.model_turn import joined
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.teams.chooser import chooser_name
from tenuto.rules.tasks.run import Run


def current_text(run: Run, in_flight: Callable[[TaskRecord], str]) -> str:
    """The latest turn's text, and in the end the answer. A failed attempt or run has none."""
    if not isinstance(run, AgentRun):
        return ""
    if not run.is_live:
        return _answer(run)
    if ON_ANSWER.wanted(run.agent):
        return ""
    if run.progress.draft:
        return run.progress.draft.answer or ""
    turns = (t for t in reversed(run.tasks.values()) if t.type == LLM_CHAT_COMPLETE and not t.duty)
    turn, first_parts = next(turns, None), joined(run, run.progress.cut_off)
    if turn and turn.status is TaskStatus.IN_PROGRESS:
        return first_parts + in_flight(turn)
    if turn and turn.reply is not None and not first_parts:
        return run.messages[turn.reply].message
    return first_parts


def hides_child(parent: Run, task_id: str) -> bool:
    """Whether a guardrail has yet to pass what the task's child says, or it only picks a member."""
    if not isinstance(parent, AgentRun):
        return False
    task, agent = parent.by_id.get(task_id), parent.agent
    if task is None or task.name == chooser_name(agent.config) or ON_ANSWER.wanted(agent):
        return True
    return task.name in agent.tools and bool(agent.tools[task.name].guardrails)


def _answer(run: AgentRun) -> str:
    output = run.execution.output
    answer = output.get("text", output.get("result"))  # with `text`, `result` is an object
    completed = run.execution.status is WorkflowStatus.COMPLETED
    return as_text(answer) if completed and answer is not None else ""
