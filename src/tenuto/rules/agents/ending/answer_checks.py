"""`outputType` and `requiredTools`: an answer that falls short is sent back, twice at most."""

from collections.abc import Callable
from functools import partial

from tenuto.model.chat import Message
from tenuto.model.errors import InvalidError
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty, do_next
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.ending.outcome import answer_as_json, withdraw
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.schemas import schema_for
from tenuto.rules.tasks.lifecycle import end

MOST_ANSWERS = 3

_NOT_MADE = (TaskStatus.SKIPPED, TaskStatus.CANCELED)

Check = Callable[[AgentRun], str | None]


def _misfit(run: AgentRun) -> str | None:
    draft, output_type = run.progress.draft, run.agent.config.output_type
    assert draft is not None and output_type is not None
    try:
        value = answer_as_json(draft.answer)
    except InvalidError as error:
        return str(error)
    return schema_for(output_type.schema).problem(value)


def _uncalled(run: AgentRun) -> str | None:
    prefills = run.agent.preamble.prefills
    called = {
        task.name
        for ref, task in run.latest.items()
        if (ref.startswith("call_") or ref in prefills) and task.status not in _NOT_MADE
    }
    missing = [name for name in run.agent.config.required_tools if name not in called]
    return f"These tools have not been called: {', '.join(missing)}" if missing else None


def _review(setting: str, check: Check, advice: str, run: AgentRun) -> None:
    if (problem := check(run)) is None:
        return
    progress = run.progress
    answers = progress.sent_back.get(setting, 0) + 1
    # Back to 0 with the last one, so that an operator's retry has the whole allowance again.
    progress.sent_back = progress.sent_back | {setting: answers % MOST_ANSWERS}
    if answers < MOST_ANSWERS or progress.stopping:
        run.say(Message("user", f"Your answer was not accepted. {problem}\n{advice}"))
        withdraw(run)
    else:
        do_next(run, setting)
        end(run, WorkflowStatus.FAILED, f"{answers} answers did not meet `{setting}`. {problem}")


def _duty(setting: str, check: Check, advice: str, wanted: Callable[[Agent], object]) -> Duty:
    return Duty(setting, partial(_review, setting, check, advice), wanted=wanted)


OUTPUT_TYPE = _duty(
    "outputType",
    _misfit,
    "Give the whole answer again, as JSON alone.",
    lambda agent: agent.config.output_type,
)
REQUIRED_TOOLS = _duty(
    "requiredTools",
    _uncalled,
    "Call them, and then answer.",
    lambda agent: agent.config.required_tools,
)
