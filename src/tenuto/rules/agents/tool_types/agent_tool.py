"""`agent_tool`: a child's run, which is given a prompt and nothing else of its parent's."""

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import SUB_WORKFLOW
from tenuto.model.teams import Child, child_from
from tenuto.model.wire import Count, Label, Name, Wire
from tenuto.rules.agents.tool_types.base import ChildRun, TaskSpec, ToolType

CHILD_ARGUMENTS = "arguments"
_PROMPT_ARGUMENTS = ("request", "prompt", "message", "input", "query")
_UNFINISHED_CHILD = ("result", "finishReason", "rejectionReason")


class AgentToolSettings(Wire):
    agent_config: Json | None = None
    workflow_name: Label = ""
    worker_names: list[Name] = []
    retry_count: Count = 2
    retry_delay_seconds: Count = 2
    optional: bool = True


class AgentTool(ToolType[AgentToolSettings]):
    settings_type, task_type = AgentToolSettings, SUB_WORKFLOW

    def child(self) -> Child:
        config, name = self.settings.agent_config, self.settings.workflow_name
        if (config is None) == (not name):
            raise InvalidError("give either `agentConfig` or `workflowName`")
        return Child(name) if config is None else child_from(config)

    def plan(self, arguments: Json) -> TaskSpec:
        values = (*map(arguments.get, _PROMPT_ARGUMENTS), *arguments.values())
        prompt = next((value for value in values if isinstance(value, str) and value.strip()), None)
        # A person approved one run.
        once = self.tool.approval_required and "retryCount" not in self.tool.config
        retries = 0 if once else self.settings.retry_count
        return ChildRun(prompt, retries, self.settings.retry_delay_seconds)

    @staticmethod
    def result(output: Json) -> Json:
        """A child that was rejected, stopped or capped says so. A workflow's output is all told."""
        if "finishReason" not in output:
            return {key: value for key, value in output.items() if key != "subWorkflowId"}
        told = ("result",) if output["finishReason"] == "STOP" else _UNFINISHED_CHILD
        return {key: output[key] for key in told if output.get(key) is not None}


def reply_of(task: TaskRecord) -> str:
    """A child's answer as text. A workflow that has no `result` answers with its whole output."""
    if "finishReason" in task.output and "text" in task.output:  # `result` is an object
        return str(task.output["text"])
    answer = task.output.get("result", AgentTool.result(task.output) or None)
    return "" if answer is None else as_text(answer)
