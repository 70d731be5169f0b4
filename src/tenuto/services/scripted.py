"""Which reply of an agent's `script` a model call gets.

The place in a script is counted from the stored calls, so it outlasts a crash, and a member of a
team goes on from where its last run ended.
"""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from tenuto.engine.engine import Engine
from tenuto.model.agents import AgentConfig
from tenuto.model.errors import InvalidError, NotFoundError
from tenuto.model.scripted import ScriptedReply
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.rules.agents import AgentRun, children
from tenuto.rules.tasks.run import Run


class _Seen(NamedTuple):
    root_id: str
    config: AgentConfig | None
    answered: list[str]  # the model of each completed call
    below: list[str]


async def next_reply(engine: Engine, execution_id: str, model: str) -> ScriptedReply | None:
    """None if the model has no script. A run with none uses that of the nearest run above it."""
    root_id = (await engine.read(execution_id, _see)).root_id
    used: Counter[str] = Counter()
    ours = None
    pending: list[tuple[str, AgentConfig | None]] = [(root_id, None)]
    for run_id, owner in pending:  # which grows on the way
        with suppress(NotFoundError):  # it has yet to start
            seen = await engine.read(run_id, _see)
            if seen.config and seen.config.script and seen.config.model == model:
                owner = seen.config
            if owner:
                used[owner.name] += seen.answered.count(model)
            if run_id == execution_id:
                ours = owner
            pending += [(child_id, owner) for child_id in seen.below]
    if ours is None:
        return None
    if (place := used[ours.name]) >= len(ours.script):
        raise InvalidError(
            f"The script of '{ours.name}' ran out: "
            f"the model was asked for reply {place + 1}, and the script has {len(ours.script)}"
        )
    return ours.script[place]


def _see(run: Run) -> _Seen:
    if not isinstance(run, AgentRun):
        return _Seen(run.id, None, [], [])
    tasks = run.tasks.values()
    calls = [t for t in tasks if t.type == LLM_CHAT_COMPLETE and t.status is TaskStatus.COMPLETED]
    below = dict.fromkeys(children.ids_of(run, ended_too=True))
    return _Seen(run.execution.root_id, run.agent.config, [t.model for t in calls], list(below))
