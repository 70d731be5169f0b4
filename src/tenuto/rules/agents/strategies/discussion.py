"""What `round_robin`, `random` and `manual` share: members take turns, and each sees all so far.

The answer is the transcript. The strategies differ only in who speaks next.
"""

from collections.abc import Callable
from functools import partial

from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.rules.agents.agenda import Duty, replan
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.ending.outcome import propose
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.members import member_ref, start_member, take_reply
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.transcript import transcript

# Given those who may speak, in the order of the rotation. It leads to `give_floor`.
Choose = Callable[[AgentRun, list[str]], None]


def discussion(
    name: str, choose: Choose, chosen: Callable[[AgentRun, TaskRecord], None] | None = None
) -> Strategy:
    """`chosen` hears of the tasks that `choose` schedules under the strategy's name."""
    return Strategy(
        Duty(name, partial(_begin, choose), chosen),
        (_SPEECH,),
        settings=("allowedTransitions",),
        check=_check_transitions,
        transcript=transcript,
    )


def give_floor(run: AgentRun, name: str) -> None:
    ref = f"{member_ref(run, 'agent', name)}__{run.progress.turn}"
    start_member(run, _SPEECH.name, ref, name, transcript(run))


def _begin(choose: Choose, run: AgentRun) -> None:
    if run.progress.stopping:
        replan(run)
    elif spoken := run.member_turns():
        last = spoken[-1].name
        # One whom nobody may follow has ended the discussion, unless the answer was sent back.
        choose(run, _followers(run.agent, last) or [last])
    else:
        choose(run, list(run.agent.members))


def _spoke(run: AgentRun, task: TaskRecord) -> None:
    if not take_reply(run, task):
        return
    if run.progress.turn >= run.agent.max_turns or not _followers(run.agent, task.name):
        propose(run, "STOP", transcript(run))


def _followers(agent: Agent, speaker: str) -> list[str]:
    names = list(agent.members)
    after = names.index(speaker) + 1
    allowed = agent.config.allowed_transitions.get(speaker, names)
    return [name for name in names[after:] + names[:after] if name in allowed]


def _check_transitions(agent: Agent) -> None:
    for speaker, followers in agent.config.allowed_transitions.items():
        for name in (speaker, *followers):
            if name not in agent.members:
                raise InvalidError(f"`allowedTransitions` names '{name}', who is not in `agents`")


_SPEECH = Duty("speech", lambda _: None, _spoke)
