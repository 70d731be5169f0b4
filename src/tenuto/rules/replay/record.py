"""A run's rows as a recording: what each task asked of the outside, and what came back."""

from itertools import islice, takewhile
from operator import eq

from msgspec.structs import replace

from tenuto.model.chat import ChatReply, Message
from tenuto.model.codec import Json, from_python
from tenuto.model.recordings import Answer, RecordedRun, RecordedTask
from tenuto.model.records import Execution, Executor, TaskRecord
from tenuto.model.records.reopenings import Reopening
from tenuto.model.tasks import LLM_CHAT_COMPLETE, PULL_WORKFLOW_MESSAGES, TaskStatus
from tenuto.model.usage import Tokens, tokens_in
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import AgentRun, budgets, was_in_doubt
from tenuto.rules.tasks.run import Run
from tenuto.rules.workflows.plan import WAIT
from tenuto.rules.workflows.run import WorkflowRun


def record(run: Run) -> RecordedRun:
    execution = run.execution
    recorded = RecordedRun(
        id=run.id,
        kind=execution.kind,
        name=execution.name,
        version=execution.version,
        definition=_definition(run),
        input=run.input,
        created=execution.created,
        root_id=execution.root_id,
        tasks=_tasks(run),
        outcome=outcome_of(run),
        cut_short=_is_cut_short(execution),
        parent_id=execution.parent_id,
        correlation_id=execution.correlation_id,
        priority=execution.priority,
        task_to_domain=execution.task_to_domain,
        restart=next((each for each in execution.reopenings if each.command == "restart"), None),
        retries=[_retry(run, each) for each in execution.reopenings if each.command == "retry"],
    )
    recorded.edited_by = _edited_by(execution, recorded.restart)
    recorded.edited = bool(recorded.edited_by)
    if isinstance(run, AgentRun):
        recorded.past, recorded.steering = run.past, run.control.interventions
        recorded.model = run.state.start_model
        recorded.too_long = execution.session_history.too_long if execution.session_history else {}
    return recorded


def is_outside(task: TaskRecord) -> bool:
    waits = task.type in (WAIT, PULL_WORKFLOW_MESSAGES)
    return waits or (task.executor is not Executor.RULES and not task.asking)


def request_of(run: Run, task: TaskRecord) -> Json:
    return _request(task, run.task_input(task))


def outcome_of(run: Run) -> Json:
    return {"status": run.execution.status.value, "output": from_python(run.execution.output)}


def with_whole_requests(tasks: list[RecordedTask]) -> list[RecordedTask]:
    whole: list[RecordedTask] = []
    before: list[Json] = []
    for task in tasks:
        if task.request and (own := _messages(task)) is not None:
            before = before[: task.repeats] + own
            task = replace(task, request=_with_messages(task.request, before), repeats=0)
        whole.append(task)
    return whole


def _edited_by(execution: Execution, restart: Reopening | None) -> str:
    if execution.has_world:
        return "it is part of a fork or an evaluation, so some of its results are another run's"
    commands = {each.command for each in execution.reopenings}
    if "rerun" in commands:
        return "an operator has rerun it from a task, which deleted the tasks after that one"
    if "unknown" in commands or (execution.reopened and not commands):
        return "it was retried, rerun or restarted on a release that kept no record of that"
    if execution.tasks_dropped != (restart.tasks_dropped if restart else 0):
        return "a loop's `keepLastN` has dropped some of its tasks"
    return ""


def _retry(run: Run, retry: Reopening) -> Reopening:
    before = islice(run.tasks.values(), retry.tasks)
    return replace(retry, tasks=sum(task.step != budgets.TOP_UP.name for task in before))


def _is_cut_short(execution: Execution) -> bool:
    if execution.status is WorkflowStatus.FAILED and execution.budget_usage:
        limits, spent = budgets.standing(execution.budget_usage).values()
        return any(spent[name] >= limit for name, limit in limits.items())
    return execution.status not in (WorkflowStatus.COMPLETED, WorkflowStatus.FAILED)


def _definition(run: Run) -> Json:
    if isinstance(run, AgentRun):
        return run.agent.declared.source
    assert isinstance(run, WorkflowRun)
    return run.plan.source


def _tasks(run: Run) -> list[RecordedTask]:
    replaced_turns = {task.iteration for task in run.tasks.values() if task.replaced}
    recorded: list[RecordedTask] = []
    before: list[object] = []
    for task in run.tasks.values():
        if task.step == budgets.TOP_UP.name:  # a replay spends nothing, so it is never held
            continue
        entry = RecordedTask(
            task.id, task.ref, task.type, task.scheduled, task.started, task.domain
        )
        recorded.append(entry)
        if not is_outside(task):
            continue
        entry.outside, entry.answer = True, _answer(run, task)
        if task.step == "result_guardrail" and task.iteration in replaced_turns:
            continue  # it was shown a result that is not kept, so no replay can ask the same
        given = run.task_input(task)
        if task.type == LLM_CHAT_COMPLETE and isinstance(messages := given.get("messages"), list):
            # Left off before they are converted, or each turn would cost as much as all before it.
            entry.repeats = _count_shared(before, messages)
            given, before = given | {"messages": messages[entry.repeats :]}, messages
        entry.request = _request(task, given)
    return recorded


def _count_shared(before: list[object], messages: list[object]) -> int:
    if messages[: len(before)] == before:
        return len(before)
    return len(list(takewhile(bool, map(eq, before, messages))))


def _request(task: TaskRecord, given: Json) -> Json:
    return {"type": task.type, "name": task.name, "input": from_python(given)}


def _messages(task: RecordedTask) -> list[Json] | None:
    match task.request:
        case {"input": {"messages": list(messages)}} if task.type == LLM_CHAT_COMPLETE:
            return messages
    return None


def _with_messages(request: Json, messages: list[Json]) -> Json:
    return request | {"input": request["input"] | {"messages": messages}}


def _answer(run: Run, task: TaskRecord) -> Answer | None:
    """The result as it came in, before the rules made something else of it."""
    failed_run = task.in_doubt and task.status is not TaskStatus.CANCELED
    if not task.handled or (task.interrupted and not failed_run):
        return None
    status, output = task.status, task.output
    if status is TaskStatus.COMPLETED_WITH_ERRORS:
        status = TaskStatus.FAILED
    is_reply = task.type == LLM_CHAT_COMPLETE and status is TaskStatus.COMPLETED
    if is_reply and isinstance(run, AgentRun):
        output = {"reply": from_python(_reply(run, task))}
    answer = Answer(status, task.ended, output, task.reason, task.retried)
    answer.retry_after, answer.fatal = task.callback_seconds, task.fatal
    answer.outcome_unknown, answer.replaced = was_in_doubt(run, task), task.replaced
    return answer


def _reply(run: AgentRun, task: TaskRecord) -> ChatReply:
    output = task.output
    if task.reply is None:
        message = Message("assistant", output.get("result", ""))
    else:
        message = run.messages[task.reply]
        message = replace(message, tool_calls=task.faulty_calls or message.tool_calls)
    return ChatReply(message, output["finishReason"]).using(tokens_in(output) or Tokens())
