"""Telling the workflow that owns a run how its pauses were closed.

The step that closes a pause also makes the run due, and it stays due until the workflow has heard.
"""

from tenuto.model.codec import Json
from tenuto.model.records import Approval, Pause, Settlement, TaskRecord
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.pauses import VERDICTS
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.tasks.run import Run


def queue_reports(run: AgentRun) -> None:
    """Only a tree's root knows whether a workflow owns it."""
    execution = run.execution
    if run.changes.pauses and (run.state.owner or execution.root_id != run.id):
        closed = [pause.id for pause in run.changes.pauses.values() if pause.closed]
        execution.to_report = list(dict.fromkeys([*execution.to_report, *closed]))


def note_reported(run: Run, pause_ids: list[str]) -> None:
    run.execution.to_report = [id for id in run.execution.to_report if id not in pause_ids]
    run.changes.execution = True


def settlement_of(run: Run, pause: Pause) -> Settlement:
    return Settlement(_as_output(pause, run.tasks[pause.task]), pause.answered_by)


def _as_output(pause: Pause, task: TaskRecord) -> Json:
    """The answer, with the `response` and `approved` that a workflow's own card would give."""
    answer = task.output
    if not pauses.is_yes_or_no(pause):
        words = next((answer[key] for key in (*pauses.TEXT_KEYS, "selected") if key in answer), "")
        return {"response": words} | answer
    if isinstance(pause.request, Approval) and VERDICTS in answer:
        verdict = pauses.Verdict(any(each["approved"] for each in answer[VERDICTS].values()))
    else:
        verdict = pauses.verdict_of(task)
    if verdict.approved is None:
        return answer | {"approved": "edited_output" in answer, "response": verdict.comment}
    return answer | {"approved": verdict.approved, "response": "yes" if verdict.approved else "no"}
