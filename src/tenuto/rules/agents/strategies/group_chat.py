"""`round_robin`, `random` and `manual`: members take turns, and each sees all so far.

The answer is the transcript. The three differ only in who speaks next.
"""

from functools import partial
from random import Random

from tenuto.model.errors import InvalidError
from tenuto.model.records import Choice, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.children import transcript
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Result, Step, propose, task_failed
from tenuto.rules.agents.strategies.base import Strategy, member_ref, start_member, when_replied


def _pick_speaker(run: AgentRun) -> None:
    candidates = list(run.agent.members)
    if spoken := run.member_turns():
        # One whom nobody may follow has ended the chat, unless the answer was retried.
        candidates = _followers(run.agent, spoken[-1].name) or [spoken[-1].name]
    if run.agent.strategy == "manual":
        _ask(run, [name for name in run.agent.members if name in candidates])
    elif run.agent.strategy == "random":  # seeded, so that a repeated commit draws the same one
        _start_speaker(run, Random(f"{run.seed}/{run.state.turn}").choice(candidates))
    else:
        _start_speaker(run, candidates[0])


def _ask(run: AgentRun, members: list[str]) -> None:
    name = f"{run.agent.config.name}_pick_agent"
    question = f"Who speaks next? Choose one of: {', '.join(members)}"
    ref, details = f"{name}__{run.state.turn}", {"agents": members}
    pauses.ask(run, PICK_SPEAKER.name, ref, name, Choice(members), question, details)


def _picked(run: AgentRun, task: TaskRecord) -> Result:
    if run.stopping:
        return None
    if task.status is not TaskStatus.COMPLETED:
        return task_failed(task, retry_from=PICK_SPEAKER.name)
    if name := pauses.choice_in(task.output, task.input["agents"]):
        run.deliver_notes(run.control.notes)  # those that came during the pause
        _start_speaker(run, name)
    else:  # the task routes take any output, where `respond` would have refused it
        _ask(run, task.input["agents"])
    return None


def _start_speaker(run: AgentRun, name: str) -> None:
    ref = f"{member_ref(run, 'agent', name)}__{run.state.turn}"
    start_member(run, SPEAKER.name, ref, name, transcript(run))


def _spoke(run: AgentRun, task: TaskRecord) -> Result:
    is_last = run.state.turn >= run.agent.max_turns or not _followers(run.agent, task.name)
    return propose("STOP", transcript(run)) if is_last else None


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


PICK_SPEAKER = Step("pick_speaker", _pick_speaker, _picked)
SPEAKER = Step("speaker", ended=partial(when_replied, then=_spoke))
GROUP_CHAT = Strategy((PICK_SPEAKER, SPEAKER), ("allowedTransitions",), check=_check_transitions)
