"""The prompt, and the tasks whose results go before it: instructions and `prefillTools`."""

from tenuto.model.chat import Message
from tenuto.model.codec import as_text
from tenuto.rules.agents.config.prompt import missing_placeholders
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Result, Step
from tenuto.rules.agents.tool_types.base import STATE_IN
from tenuto.rules.agents.turn.helper_tasks import ask_worker, function_arguments, when_answered
from tenuto.rules.agents.turn.tool_results import take_result


def _say_prompt(run: AgentRun) -> None:
    prompt: str = run.input["prompt"]
    if context := run.input["context"]:
        prompt = f"Context: {as_text(context)}\n\n{prompt}".rstrip()
    run.say(Message("user", prompt, media=run.input["media"] or None))


def _check_placeholders(run: AgentRun) -> Result:
    text, names = run.agent.prefix.instructions, run.agent.extras.placeholders
    if missing := missing_placeholders(text, names, run.input["context"]):
        return Fail(f"The instructions name {{{missing[0]}}}, which is not in the context")
    return None


def _ask_for_instructions(run: AgentRun) -> None:
    worker, ref = run.agent.prefix.instructions_worker, run.agent.prefix.instructions_ref
    assert worker is not None
    ask_worker(run, INSTRUCTIONS.name, worker, ref, function_arguments(run))


def _prefill(run: AgentRun) -> None:
    for ref, call in run.agent.prefix.prefills.items():
        given = call.arguments | {STATE_IN: run.execution.variables}
        task = ask_worker(run, PREFILL.name, run.agent.task_name(call.tool_name), ref, given)
        if call.tool_name in run.agent.tools:
            run.assign_to_worker(task, call.tool_name)


PROMPT = Step("prompt", _say_prompt, runs_when_stopping=True)
PLACEHOLDERS = Step("placeholders", _check_placeholders, None, lambda a: a.extras.placeholders)
INSTRUCTIONS = Step(
    "instructions", _ask_for_instructions, when_answered, lambda a: a.prefix.instructions_worker
)
PREFILL = Step("prefill", _prefill, take_result, lambda agent: agent.prefix.prefills)
