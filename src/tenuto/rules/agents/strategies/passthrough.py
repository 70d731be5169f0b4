"""`passthrough`: the run's one turn is one task, in which a worker runs the whole agent."""

from tenuto.model.codec import as_text
from tenuto.model.errors import InvalidError
from tenuto.model.passthrough import PASSTHROUGH, WORKER_REF
from tenuto.model.records import Doer, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.ending.outcome import propose
from tenuto.rules.agents.errands import answer_of, ask_worker
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.transcript import prompt_of
from tenuto.rules.tasks.lifecycle import finish, new_task, schedule


def _hand_over(run: AgentRun) -> None:
    if not run.agent.workers:  # a subagent's record, which its parent's worker will complete
        task = new_task(run, WORKER_REF, "SIMPLE", run.execution.name, Doer.RULES)
        task.duty = PASSTHROUGH
        schedule(run, task)
        return
    given = {
        "prompt": prompt_of(run),
        "session_id": run.input["session_id"],
        "cwd": run.agent.config.metadata.get("cwd", "."),
    }
    ask_worker(run, PASSTHROUGH, run.agent.workers[0], WORKER_REF, given)


def _ended(run: AgentRun, task: TaskRecord) -> None:
    status = TaskStatus.COMPLETED if task.status is TaskStatus.COMPLETED else TaskStatus.CANCELED
    for shown in [each for each in run.unfinished.values() if each.duty == SHOWN.name]:
        finish(run, shown, status)
    if (output := answer_of(run, task)) is not None:
        details = dict(output)
        result = details.pop("result", None)
        propose(run, "STOP", "" if result is None else as_text(result), details)


def _check(agent: Agent) -> None:
    config = agent.config
    if config.agents or len(config.tools) != 1 or not agent.workers:
        raise InvalidError("A passthrough agent needs exactly one worker tool, and no `agents`")
    if config.tools[0].approval_required or config.tools[0].guardrails:
        raise InvalidError("A passthrough agent's worker takes no approval and no guardrails")


TURN = Duty(PASSTHROUGH, _hand_over, _ended)
SHOWN = Duty("shown", lambda _: None)  # never planned: it marks the tasks that a worker adds
STRATEGY = Strategy(TURN, (SHOWN,), settings=("tools",), check=_check)
