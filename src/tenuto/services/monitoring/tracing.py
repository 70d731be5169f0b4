"""A span for each task and run, made from its rows when its end is committed.

Names follow OpenTelemetry's GenAI conventions. A span holds no input, output or reason, since any
of them may be private.
"""

from collections.abc import Callable, Iterable

from tenuto.model.codec import Json, as_text
from tenuto.model.records import Execution, Kind, TaskRecord, Trace
from tenuto.model.tasks import CALL_MCP_TOOL, HTTP, MODEL_TYPES, SUCCESSFUL, TaskStatus
from tenuto.model.traces import Attributes, Span, run_span_id, task_span_id
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import AgentRun
from tenuto.rules.tasks.run import Run
from tenuto.services.monitoring.counters import Endings

_OPERATION = "gen_ai.operation.name"
_CONVENTIONAL_PROVIDERS = {
    "openai_responses": "openai",
    "azure_openai": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "google_gemini": "gcp.gemini",
    "vertex_ai": "gcp.vertex_ai",
    "grok": "x_ai",
    "mistral": "mistral_ai",
}


class Tracer:
    def __init__(self, export: Callable[[Span], None]) -> None:
        self._export = export
        self._endings = Endings()

    def observe(self, run: Run, tasks: Iterable[TaskRecord]) -> None:
        trace = run.execution.trace
        if trace is None or not trace.sampled:
            return
        for task in self._endings.of_tasks(run, tasks):
            self._export(_task_span(run, task, trace))
        if self._endings.of_run(run):
            self._export(_run_span(run.execution, trace))


def _run_span(execution: Execution, trace: Trace) -> Span:
    operation = "invoke_agent" if execution.kind is Kind.AGENT else "invoke_workflow"
    attributes: Attributes = {
        _OPERATION: operation,
        "gen_ai.agent.name": execution.name,
        "tenuto.execution.status": execution.status.value,
    }
    if execution.owner_id:
        attributes["tenuto.owner.id"] = execution.owner_id
    return Span(
        name=f"{operation} {execution.name}",
        trace_id=trace.id,
        id=run_span_id(execution),
        parent_id=trace.parent,
        started=execution.reopened or execution.created,
        ended=execution.ended,
        attributes=attributes | _whereabouts(execution),
        error="" if execution.status is WorkflowStatus.COMPLETED else execution.status.value,
    )


def _task_span(run: Run, task: TaskRecord, trace: Trace) -> Span:
    name, attributes = _describe(run, task)
    attributes |= {
        "tenuto.task.id": task.id,
        "tenuto.task.type": task.type,
        "tenuto.task.reference": task.ref,
        "tenuto.task.status": task.status.value,
        "tenuto.task.retry_count": task.retry_count,
    }
    went_well = task.status in SUCCESSFUL or task.status is TaskStatus.CANCELED
    return Span(
        name=name,
        trace_id=trace.id,
        id=task_span_id(task),
        parent_id=run_span_id(run.execution),
        started=min(task.scheduled + task.start_delay_ms, task.ended),
        ended=task.ended,
        attributes=attributes | _whereabouts(run.execution),
        error="" if went_well else task.status.value,
        is_client=task.type in (*MODEL_TYPES, HTTP, CALL_MCP_TOOL) and not _is_tool(run, task),
    )


def _describe(run: Run, task: TaskRecord) -> tuple[str, Attributes]:
    if task.type in MODEL_TYPES:
        defaults = run.agent.model_input if isinstance(run, AgentRun) else {}
        return _model_call(defaults | task.input, task.output)
    if _is_tool(run, task):
        return f"execute_tool {task.name}", {
            _OPERATION: "execute_tool",
            "gen_ai.agent.name": run.execution.name,
            "gen_ai.tool.name": task.name,
            "gen_ai.tool.call.id": task.ref,
        }
    return f"task {task.name}", {}


def _is_tool(run: Run, task: TaskRecord) -> bool:
    return isinstance(run, AgentRun) and not task.is_helper and task.name in run.agent.tools


def _model_call(request: Json, output: Json) -> tuple[str, Attributes]:
    model, provider = as_text(request.get("model", "")), as_text(request.get("llmProvider", ""))
    attributes: Attributes = {
        _OPERATION: "chat",
        "gen_ai.provider.name": _CONVENTIONAL_PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model,
    }
    match output:
        case {"promptTokens": int(read), "completionTokens": int(written)}:
            attributes["gen_ai.usage.input_tokens"] = read
            attributes["gen_ai.usage.output_tokens"] = written
    if reason := output.get("finishReason"):
        attributes["gen_ai.response.finish_reasons"] = [as_text(reason).lower()]
    return f"chat {model}", attributes


def _whereabouts(execution: Execution) -> Attributes:
    attributes: Attributes = {"tenuto.execution.id": execution.id}
    if execution.session_id:
        attributes["gen_ai.conversation.id"] = execution.session_id
    return attributes
