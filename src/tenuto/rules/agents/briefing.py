"""The tasks whose results go into the preamble: a worker's instructions, and `prefillTools`."""

from tenuto.model.records import TaskRecord
from tenuto.rules.agents import tools
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.run import STATE_IN, AgentRun


def _ask_for_instructions(run: AgentRun) -> None:
    config, preamble = run.agent.config, run.agent.preamble
    if run.progress.stopping or not preamble.instructions_worker:
        return
    prompt = run.messages[0].message  # as the input guardrails left it
    context = {"prompt": prompt, "session_id": run.input["session_id"], "media": run.input["media"]}
    # The SDK hands a function whichever of these it has parameters for.
    given = {
        "ctx": context,
        "context": context,
        "agent": {"name": config.name, "model": config.model},
        "prompt": prompt,
    }
    worker, ref = preamble.instructions_worker, preamble.instructions_ref
    ask_worker(run, INSTRUCTIONS.name, worker, ref, given)


def _instructed(run: AgentRun, task: TaskRecord) -> None:
    answer_of(run, task)  # the preamble reads the text from the task itself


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
PREFILL = Duty("prefill", _prefill, tools.ended, wanted=lambda agent: agent.preamble.prefills)
