"""The tasks whose results go into the preamble: a worker's instructions, and `prefillTools`."""

from tenuto.model.codec import Json
from tenuto.model.records import TaskRecord
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.payloads import STATE_IN
from tenuto.rules.agents.conversation import placeholders
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.transcript import prompt_of
from tenuto.rules.tasks.lifecycle import end


def function_arguments(run: AgentRun) -> Json:
    """What another framework's function is told about the run."""
    config = run.agent.config
    prompt = prompt_of(run)
    context = {"prompt": prompt, "session_id": run.input["session_id"], "media": run.input["media"]}
    # The SDK hands a function whichever of these it has parameters for.
    return {
        "ctx": context,
        "context": context,
        "agent": {"name": config.name, "model": config.model},
        "prompt": prompt,
    }


def _ask_for_instructions(run: AgentRun) -> None:
    preamble = run.agent.preamble
    if run.progress.stopping or not preamble.instructions_worker:
        return
    worker, ref = preamble.instructions_worker, preamble.instructions_ref
    ask_worker(run, INSTRUCTIONS.name, worker, ref, function_arguments(run))


def _instructed(run: AgentRun, task: TaskRecord) -> None:
    answer_of(run, task)  # the preamble reads the text from the task itself


def _check_placeholders(run: AgentRun) -> None:
    text, names = run.agent.preamble.instructions, run.agent.extras.placeholders
    if missing := placeholders.missing(text, names, run.input["context"]):
        reason = f"The instructions name {{{missing[0]}}}, which is not in the context"
        end(run, WorkflowStatus.FAILED, reason)


def _prefill(run: AgentRun) -> None:
    if run.progress.stopping:
        return
    for ref, call in run.agent.preamble.prefills.items():
        given = call.arguments | {STATE_IN: run.execution.variables}
        task = ask_worker(run, PREFILL.name, call.tool_name, ref, given)
        if call.tool_name in run.agent.tools:
            task.policy = run.worker_policy(call.tool_name)


INSTRUCTIONS = Duty(
    "instructions",
    _ask_for_instructions,
    _instructed,
    wanted=lambda agent: agent.preamble.instructions_worker,
)
PLACEHOLDERS = Duty(
    "placeholders", _check_placeholders, wanted=lambda agent: agent.extras.placeholders
)
PREFILL = Duty("prefill", _prefill, tools.ended, wanted=lambda agent: agent.preamble.prefills)
