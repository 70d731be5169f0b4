"""`sequential`: a pipeline. Each turn is a stage, which gets the prompt and the output before it.

An answer that is sent back goes to the stage that gave it.
"""

from tenuto.model.records import TaskRecord
from tenuto.rules.agents.agenda import Duty, replan
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.ending.outcome import propose
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.members import member_ref, start_member, take_reply
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.transcript import paragraphs, prompt_of


def _begin(run: AgentRun) -> None:
    if run.progress.stopping:
        replan(run)
        return
    name = list(run.agent.members)[run.progress.stage % len(run.agent.members)]
    repeats = run.agent.extras.passes > 1
    earlier = [turn for turn in run.member_turns() if repeats or turn.name != name]
    previous = _last_output(earlier)
    prompt = paragraphs(prompt_of(run), previous and f"Previous agent output:\n{previous}")
    start_member(run, STAGE.name, member_ref(run, "step", name), name, prompt)


def _stage_ended(run: AgentRun, task: TaskRecord) -> None:
    if not take_reply(run, task):
        return
    gate, reply = run.agent.members[task.name].gate, reply_of(task)
    if run.progress.stage == len(run.agent.members) * run.agent.extras.passes - 1:
        _go_on(run, stop=True)
    elif gate is None:
        _go_on(run, stop=False)
    elif gate.task_name:
        ref = f"{gate.task_name}__{run.progress.turn}"
        ask_worker(run, GATE.name, gate.task_name, ref, {"result": reply})
    else:
        fold = str if gate.case_sensitive else str.lower
        _go_on(run, stop=fold(gate.text) in fold(reply))


def _gate_answered(run: AgentRun, task: TaskRecord) -> None:
    if (answer := answer_of(run, task)) is not None:
        _go_on(run, stop=answer.get("decision") == "stop")


def _go_on(run: AgentRun, stop: bool) -> None:
    if stop:
        turns = run.member_turns()
        propose(run, turns[-1].output.get("finishReason", "STOP"), _last_output(turns))
    else:
        run.progress.stage += 1
        run.changes.execution = True


def _last_output(turns: list[TaskRecord]) -> str:
    """A stage that has nothing to say does not wipe out the work before it."""
    return next(filter(None, map(reply_of, reversed(turns))), "")


STAGE = Duty("stage", _begin, _stage_ended)
GATE = Duty("gate", lambda _: None, _gate_answered)
STRATEGY = Strategy(STAGE, (GATE,))
