"""`parallel`: every member gets the prompt at once. An answer that is sent back goes to all."""

from tenuto.model.records import Doer, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.agenda import Duty, do_next, replan
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.ending.outcome import propose
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.members import member_ref, start_member, take_reply
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.transcript import blocks, prompt_of
from tenuto.rules.tasks.lifecycle import finish, new_task


def _fork(run: AgentRun) -> None:
    if run.progress.stopping:
        replan(run)
        return
    ref = f"{run.agent.config.name}_fork__{run.progress.turn}"
    fork = new_task(run, ref, "FORK", "FORK", Doer.RULES, run.progress.turn)
    fork.duty = JOIN.name  # which has no use for the task's end
    finish(run, fork, TaskStatus.COMPLETED, {})
    for name in run.agent.members:
        start_member(run, FORK.name, member_ref(run, "parallel", name), name, prompt_of(run))
    do_next(run, JOIN.name)


def _member_ended(run: AgentRun, task: TaskRecord) -> None:
    take_reply(run, task, own_context=True)


def _join(run: AgentRun) -> None:
    if run.progress.stopping:
        replan(run)
        return
    latest = {turn.name: turn for turn in run.member_turns()}
    turns = [latest[name] for name in run.agent.members]
    propose(run, "STOP", blocks(turns), {"subResults": {t.name: reply_of(t) for t in turns}})


FORK = Duty("fork", _fork, _member_ended)
JOIN = Duty("join", _join)
STRATEGY = Strategy(FORK, (JOIN,))
