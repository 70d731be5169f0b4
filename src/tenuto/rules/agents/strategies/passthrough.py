"""`passthrough`: the run's one turn is one task, in which a worker runs the whole agent."""

from tenuto.model.codec import as_text
from tenuto.model.errors import InvalidError
from tenuto.model.passthrough import PASSTHROUGH, WORKER_REF
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Result, Step, propose
from tenuto.rules.agents.strategies.base import Strategy
from tenuto.rules.agents.turn.helper_tasks import ask_worker, when_answered
from tenuto.rules.agents.turn.model_call import count_usage
from tenuto.rules.tasks.lifecycle import finish, schedule


def _begin(run: AgentRun) -> None:
    config = run.agent.config
    if not run.agent.workers:  # a subagent's record, which its parent's worker will complete
        schedule(run, run.new_task(PASSTHROUGH, WORKER_REF, "SIMPLE", config.name, Executor.RULES))
        return
    cwd = config.metadata.get("cwd", ".")
    given = {"prompt": run.prompt, "session_id": run.input["session_id"], "cwd": cwd}
    task = ask_worker(
        run, PASSTHROUGH, run.agent.task_name(run.agent.workers[0]), WORKER_REF, given
    )
    task.model = config.model or f"{PASSTHROUGH}/{config.name}"


def _ended(run: AgentRun, task: TaskRecord) -> Result:
    status = TaskStatus.COMPLETED if task.status is TaskStatus.COMPLETED else TaskStatus.CANCELED
    for shown in [each for each in run.unfinished.values() if each.step == SHOWN.name]:
        finish(run, shown, status)
    count_usage(run, task)
    return when_answered(run, task, _answered)


def _answered(run: AgentRun, task: TaskRecord) -> Result:
    details = dict(task.output)
    result = details.pop("result", None)
    return propose("STOP", "" if result is None else as_text(result), details)


def _check(agent: Agent) -> None:
    config = agent.config
    if config.agents or len(config.tools) != 1 or not agent.workers:
        raise InvalidError("A passthrough agent needs exactly one worker tool, and no `agents`")
    if config.tools[0].approval_required or config.tools[0].guardrails:
        raise InvalidError("A passthrough agent's worker takes no approval and no guardrails")


WORKER_RUN = Step(PASSTHROUGH, _begin, _ended)
SHOWN = Step("shown")  # owns the tasks that the worker adds for display
PASSTHROUGH_STRATEGY = Strategy((WORKER_RUN, SHOWN), ("tools",), check=_check)
