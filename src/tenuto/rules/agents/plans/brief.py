"""What a planner is told: the request, the reference documents, the tools and a plan's format."""

from tenuto.model.codec import as_text
from tenuto.model.plans import PlannerContext
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import HTTP, TaskStatus
from tenuto.rules.agents.agenda import Duty
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.errands import answer_of
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.transcript import paragraphs, prompt_of
from tenuto.rules.tasks.lifecycle import new_task, schedule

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


def document_ref(agent: Agent, place: int) -> str:
    return f"{agent.config.name}_planner_context_{place}"


def planner_prompt(run: AgentRun) -> str:
    entries = enumerate(run.agent.config.planner_context)
    documents = paragraphs(*(_document(run, place, entry) for place, entry in entries))
    tools = "\n".join(
        f"- {spec.name}: {spec.description}\n  Arguments: {as_text(spec.input_schema)}"
        for spec in run.agent.model_input["tools"]
    )
    return paragraphs(
        prompt_of(run),
        documents and f"## Reference Context\n{documents}",
        f"## Available tools\n{tools}",
        _FORMAT,
    )


def _document(run: AgentRun, place: int, entry: PlannerContext) -> str:
    if entry.text is not None:
        return entry.text
    task = run.latest[document_ref(run.agent, place)]
    if task.status is not TaskStatus.COMPLETED:
        return "[doc unavailable]"
    body = as_text(task.output["response"].get("body") or "").encode()
    mark = "\n[doc truncated]" if len(body) > entry.max_bytes else ""
    return body[: entry.max_bytes].decode(errors="ignore") + mark


def _fetch(run: AgentRun) -> None:
    for place, entry in enumerate(run.agent.config.planner_context):
        if entry.url and not run.progress.stopping:
            task = new_task(run, document_ref(run.agent, place), HTTP, HTTP)
            task.duty, task.policy = FETCH.name, run.errand_policy(HTTP) if entry.required else None
            task.input = {"uri": entry.url, "method": "GET", "headers": entry.headers}
            schedule(run, task)


def _fetched(run: AgentRun, task: TaskRecord) -> None:
    entry = run.agent.config.planner_context[int(task.ref.rpartition("_")[2])]
    if entry.required:
        answer_of(run, task)
    elif task.status is not TaskStatus.COMPLETED:
        task.status = TaskStatus.COMPLETED_WITH_ERRORS


FETCH = Duty("planner_context", _fetch, _fetched)
