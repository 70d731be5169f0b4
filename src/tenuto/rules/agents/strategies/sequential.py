"""`sequential`: a pipeline. Each turn is a stage, which gets the prompt and the output before it.

An answer that is retried goes to the stage that gave it.
"""

from functools import partial

from tenuto.model.records import TaskRecord
from tenuto.rules.agents.core.children import paragraphs
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Result, Step, propose
from tenuto.rules.agents.strategies.base import Strategy, member_ref, start_member, when_replied
from tenuto.rules.agents.tool_types.agent_tool import reply_of
from tenuto.rules.agents.turn.helper_tasks import ask_worker, when_answered


def _begin(run: AgentRun) -> None:
    name = list(run.agent.members)[run.carryover.member % len(run.agent.members)]
    repeats = run.agent.extras.passes > 1
    previous = _last_output([turn for turn in run.member_turns() if repeats or turn.name != name])
    prompt = paragraphs(run.prompt, previous and f"Previous agent output:\n{previous}")
    start_member(run, STAGE.name, member_ref(run, "step", name), name, prompt)


def _replied(run: AgentRun, task: TaskRecord) -> Result:
    gate, reply = run.agent.members[task.name].gate, reply_of(task)
    is_last = run.carryover.member == len(run.agent.members) * run.agent.extras.passes - 1
    if is_last or gate is None:
        return _go_on(run, stop=is_last)
    if gate.task_name:
        ref = f"{gate.task_name}__{run.state.turn}"
        ask_worker(run, GATE.name, gate.task_name, ref, {"result": reply})
        return None
    fold = str if gate.case_sensitive else str.lower
    return _go_on(run, stop=fold(gate.text) in fold(reply))


def _gate_answered(run: AgentRun, task: TaskRecord) -> Result:
    return _go_on(run, stop=task.output.get("decision") == "stop")


def _go_on(run: AgentRun, stop: bool) -> Result:
    if stop:
        turns = run.member_turns()
        return propose(turns[-1].output.get("finishReason", "STOP"), _last_output(turns))
    run.carryover.member += 1
    return None


def _last_output(turns: list[TaskRecord]) -> str:
    """A stage that has nothing to say does not wipe out the work before it."""
    return next(filter(None, map(reply_of, reversed(turns))), "")


STAGE = Step("stage", _begin, partial(when_replied, then=_replied))
GATE = Step("gate", ended=partial(when_answered, then=_gate_answered))
SEQUENTIAL = Strategy((STAGE, GATE))
