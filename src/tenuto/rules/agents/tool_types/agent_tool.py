"""An `agent_tool`: a child's run, which is given a prompt and nothing else of its parent's."""

from msgspec.structs import replace

from tenuto.model.definitions import TaskDef
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import SUB_WORKFLOW, TaskStatus
from tenuto.rules.agents.calling.calls import Call
from tenuto.rules.agents.calling.payloads import CHILD_ARGUMENTS
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.teams.children import start_child

_PROMPT_ARGUMENTS = ("request", "prompt", "message", "input", "query")


def start(run: AgentRun, call: Call) -> None:
    config = run.agent.agent_tools[call.name]
    tool = run.agent.tools[call.name]
    once = tool.approval_required and "retryCount" not in tool.config  # a person approved one run
    policy = replace(
        run.surroundings.task_def(call.name) or TaskDef(),
        retry_count=0 if once else config.retry_count,
        retry_delay_seconds=config.retry_delay_seconds,
    )
    task = start_child(run, "", call.id, call.name, {"prompt": _prompt(run, call)}, policy)
    task.input = task.input | {CHILD_ARGUMENTS: call.arguments}


def fails_parent(run: AgentRun, task: TaskRecord) -> bool:
    """Whether this is the last attempt at a child that the run cannot do without."""
    if task.type != SUB_WORKFLOW or task.status is TaskStatus.COMPLETED:
        return False
    return not run.agent.agent_tools[task.name].optional and not run.progress.stopping


def _prompt(run: AgentRun, call: Call) -> str:
    values = (*map(call.arguments.get, _PROMPT_ARGUMENTS), *call.arguments.values())
    texts = (value for value in values if isinstance(value, str) and value.strip())
    return next(texts, str(run.input["prompt"]))
