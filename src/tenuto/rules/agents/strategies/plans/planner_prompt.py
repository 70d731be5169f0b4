"""What a planner is told: the request, the reference documents, the tools and a plan's format."""

from tenuto.model.codec import as_text
from tenuto.model.plans import PlannerContext
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import HTTP, TaskStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.core.children import paragraphs
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Result, Step
from tenuto.rules.agents.turn.helper_tasks import when_answered
from tenuto.rules.tasks.lifecycle import schedule

_FORMAT = """## Plan schema
Answer with one JSON object, in this form. Only `steps` is required.
{"steps": [{"id": "<unique>", "depends_on": ["<id>"], "parallel": false, "operations": [
   {"tool": "<name>", "args": {"<argument>": "<value>"}},
   {"tool": "<name>", "generate": {"instructions": "<what to write>", "context": "<optional>",
     "output_schema": "<an example of the arguments, as JSON text>"}}]}],
 "validation": [{"tool": "<name>", "args": {}, "success_condition": "$.count > 0"}],
 "on_success": [{"tool": "<name>", "args": {}}], "on_failure": [{"tool": "<name>", "args": {}}]}
- Use only the tools above. Give `args` if you know them, or `generate` to have a model write them.
- {"$ref": "<id>"} in `args` or `context` stands for the result of a step that is in `depends_on`.
- The operations of a `parallel` step run at once, and its result is the list of theirs.
- A `success_condition` has only `$` paths into the result, literals, comparisons, &&, || and !."""


def document_ref(agent: Agent, index: int) -> str:
    return f"{agent.config.name}_planner_context_{index}"


def planner_prompt(run: AgentRun) -> str:
    entries = enumerate(run.agent.config.planner_context)
    documents = paragraphs(*(_document(run, index, entry) for index, entry in entries))
    tools = "\n".join(
        f"- {spec.name}: {spec.description}\n  Arguments: {as_text(spec.input_schema)}"
        for spec in run.offered_tools()
    )
    return paragraphs(
        run.prompt,
        documents and f"## Reference Context\n{documents}",
        f"## Available tools\n{tools}",
        _FORMAT,
    )


def _document(run: AgentRun, index: int, entry: PlannerContext) -> str:
    if entry.text is not None:
        return entry.text
    task = run.latest[document_ref(run.agent, index)]
    if task.status is not TaskStatus.COMPLETED:
        return "[doc unavailable]"
    body = as_text(task.output["response"].get("body") or "").encode()
    mark = "\n[doc truncated]" if len(body) > entry.max_bytes else ""
    return body[: entry.max_bytes].decode(errors="ignore") + mark


def _fetch(run: AgentRun) -> None:
    for index, entry in enumerate(run.agent.config.planner_context):
        if entry.url:
            task = run.new_task(FETCH.name, document_ref(run.agent, index), HTTP, HTTP)
            task.policy = run.helper_policy(HTTP) if entry.required else None
            task.input = {"uri": entry.url, "method": "GET", "headers": entry.headers}
            schedule(run, task)


def _fetched(run: AgentRun, task: TaskRecord) -> Result:
    if run.agent.config.planner_context[int(task.ref.rpartition("_")[2])].required:
        return when_answered(run, task)
    if task.status is not TaskStatus.COMPLETED:
        task.status = TaskStatus.COMPLETED_WITH_ERRORS
    return None


FETCH = Step("planner_context", _fetch, _fetched)
