"""An agent that runs whole in one worker, and what that worker tells of its progress."""

from typing import Any, Literal

from tenuto.model.codec import Json
from tenuto.model.wire import Label, Name, Wire

PASSTHROUGH = "passthrough"  # the strategy, and the step of the worker's task
PASSTHROUGH_FLAG = "_framework_passthrough"  # in an agent's metadata
WORKER_REF = "_fw_task"

Ending = Literal["COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR"]


class PushedEvent(Wire):
    type: str
    content: str | None = None
    tool_name: str | None = None
    args: Any = None
    result: Any = None
    agent_id: str | None = None
    sub_workflow_id: str | None = None


class Subagent(Wire):
    """A record for a subagent that the worker runs."""

    workflow_name: Name
    input: Json = {}
    parent_workflow_id: Label = ""


class SubagentLink(Wire):
    execution_id: Name


class ShownTask(Wire):
    """A task of the worker's own, which the server only displays."""

    task_def_name: Name
    reference_task_name: Name
    type: Literal["SIMPLE", "SUB_WORKFLOW"] = "SIMPLE"
    input_data: Json = {}
    sub_workflow_param: SubagentLink | None = None
