"""What a team has said so far. It is read off the run's tasks, so it is not stored again."""

from collections.abc import Iterable

from tenuto.model.records import TaskRecord
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.run import AgentRun


def prompt_of(run: AgentRun) -> str:
    """The run's prompt, as its input guardrails left it."""
    fixed = run.progress.fixed_prompt
    return str(run.input["prompt"]) if fixed is None else fixed


def transcript(run: AgentRun) -> str:
    members = run.agent.members.values()
    introductions = [f"[{each.name}]: {each.introduction}" for each in members if each.introduction]
    return paragraphs(*introductions, prompt_of(run), blocks(run.member_turns()))


def blocks(turns: Iterable[TaskRecord]) -> str:
    return paragraphs(*(f"[{turn.name}]: {reply_of(turn)}" for turn in turns))


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)
