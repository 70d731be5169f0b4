"""What sends an answer back, besides a guardrail: `outputType`, `requiredTools` and a signal."""

from tenuto.model.chat import Message
from tenuto.model.errors import InvalidError
from tenuto.model.records import TOOLS_STEP, BetweenTurns
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Goto, Result, Step
from tenuto.rules.agents.hooks.setup import PREFILL
from tenuto.rules.agents.turn.output import answer_as_json
from tenuto.rules.json_schema import schema_for

MOST_ANSWERS = 3

_NOT_MADE = (TaskStatus.SKIPPED, TaskStatus.CANCELED)


def _check_output_type(run: AgentRun) -> Result:
    assert run.agent.config.output_type is not None
    try:
        value = answer_as_json(run.draft.answer)
    except InvalidError as error:
        problem: str | None = str(error)
    else:
        problem = schema_for(run.agent.config.output_type.schema).problem(value)
    advice = "Give the whole answer again, as JSON alone."
    return _send_back(run, OUTPUT_TYPE, problem, advice) if problem else None


def _check_required_tools(run: AgentRun) -> Result:
    called = {
        task.name
        for task in run.latest.values()
        if task.step in (TOOLS_STEP, PREFILL.name) and task.status not in _NOT_MADE
    }
    if not (missing := [name for name in run.agent.config.required_tools if name not in called]):
        return None
    problem = f"These tools have not been called: {', '.join(missing)}"
    return _send_back(run, REQUIRED_TOOLS, problem, "Call them, and then answer.")


def _send_back(run: AgentRun, step: Step, problem: str, advice: str) -> Result:
    retries = run.carryover.validation_retries
    answers = retries.get(step.name, 0) + 1
    # Back to 0 with the last one, so that an operator's retry has the whole allowance again.
    run.carryover.validation_retries = retries | {step.name: answers % MOST_ANSWERS}
    if answers == MOST_ANSWERS and not run.stopping:
        return Fail(f"{answers} answers did not meet `{step.name}`. {problem}", step.name)
    run.say(Message("user", f"Your answer was not accepted. {problem}\n{advice}"))
    return Goto(BetweenTurns())


def _check_signals(run: AgentRun) -> Result:
    """A signal that came while the answer was under review gets a turn of its own."""
    has_turn = run.state.turn < run.agent.max_turns
    return Goto(BetweenTurns()) if run.control.notes and has_turn else None


OUTPUT_TYPE = Step("outputType", _check_output_type, None, lambda a: a.config.output_type, True)
REQUIRED_TOOLS = Step(
    "requiredTools", _check_required_tools, None, lambda a: a.config.required_tools, True
)
SIGNALS = Step("signals", _check_signals)
