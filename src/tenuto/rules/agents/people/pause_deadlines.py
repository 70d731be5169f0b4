"""A pause's deadline. It is its task's timeout, with an answer to give when that is up."""

from tenuto.model.codec import Json, iso_time
from tenuto.model.errors import ConflictError
from tenuto.model.pause_deadlines import PauseDeadline
from tenuto.model.records import Pause, TaskRecord
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.run import AgentRun, timed
from tenuto.rules.tasks.deadlines import first_deadline


def set_deadline(run: AgentRun, task: TaskRecord, pause: Pause) -> None:
    tools = [call.name for call in pause.calls] or ["" if task.duty else task.name]
    deadlines = [_deadline_of(run.agent, tool) for tool in tools]
    seconds = min((deadline.seconds for deadline in deadlines if deadline), default=0)
    if not seconds:
        return
    task.policy = timed(task.policy, seconds)
    run.touch(task)
    # One call's deadline must not approve another before its time.
    defaults = [each.default if each and each.seconds == seconds else None for each in deadlines]
    if all(default is None for default in defaults):
        return
    if pause.calls:
        pause.default = _verdicts(pause, defaults)
    elif not run.agent.tools[task.name].approval_required:  # or its default is a verdict
        pause.default = {"response": defaults[0]}


def refuse_if_late(run: AgentRun, pause: Pause) -> None:
    """After a restart an answer can come in ahead of a timer that is overdue."""
    deadline = first_deadline(run.tasks[pause.task])
    if deadline and deadline.at <= run.now:
        raise ConflictError(f"The deadline of pause {pause.id} passed at {iso_time(deadline.at)}")


def _deadline_of(agent: Agent, tool_name: str) -> PauseDeadline | None:
    """A pause that a duty opens belongs to no tool."""
    own = agent.own_pause_deadline(tool_name) if tool_name else None
    return own or agent.pause_deadline


def _verdicts(pause: Pause, defaults: list[object]) -> Json:
    rejected = {"approved": False, "reason": "Nobody answered in time."}
    return {
        "verdicts": {
            call.id: {"approved": True} if default is True else rejected
            for call, default in zip(pause.calls, defaults, strict=True)
        }
    }
