"""Tasks that a duty needs done: a question for one of the SDK's workers, or for a model.

The duty's `ended` passes each such task to `answer_of`, which deals with every way it can fail.
"""

import msgspec

from tenuto.model.chat import Message
from tenuto.model.codec import Json, without_nulls
from tenuto.model.passthrough import PASSTHROUGH
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import LLM_CHAT_COMPLETE, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents import model_turn
from tenuto.rules.agents.agenda import replan
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.tasks.lifecycle import end, new_task, schedule
from tenuto.rules.tasks.retries import next_attempt, renew_key, retry_delay_ms


def ask_worker(run: AgentRun, duty: str, task_name: str, ref: str, given: Json) -> TaskRecord:
    task = _new_question(run, ref, task_name)
    task.duty, task.input = duty, given
    task.policy = run.errand_policy(task_name)
    task.domain = run.execution.task_to_domain.get(task_name, "")
    schedule(run, task)
    return task


def ask_model(
    run: AgentRun,
    duty: str,
    ref: str,
    messages: list[Message],
    model: str = "",
    max_tokens: int | None = None,
    temperature: float | None = None,
) -> TaskRecord:
    """A call outside the conversation, with no tools. The model defaults to the agent's own."""
    model = model or run.agent.config.model
    provider, _, name = model.partition("/")
    task = _new_question(run, ref, LLM_CHAT_COMPLETE)
    task.duty = duty
    task.input = without_nulls(
        {
            "llmProvider": provider,
            "model": name,
            "messages": msgspec.to_builtins(messages),
            "maxTokens": max_tokens,
            "temperature": temperature,
            **run.agent.address_of(model),
        }
    )
    schedule(run, task)
    return task


def _new_question(run: AgentRun, ref: str, task_type: str) -> TaskRecord:
    """One turn can ask twice under a reference, as a gate does in each pass of a pipeline."""
    asked_before = ref in run.latest
    task = new_task(run, ref, task_type, task_type, iteration=run.progress.turn)
    if asked_before:
        renew_key(run, task)
    return task


def answer_of(run: AgentRun, task: TaskRecord) -> Json | None:
    """The task's output, with a model's text as `result`.

    None leaves the duty nothing to do: the task is being tried again, or the run is ending.
    """
    if task.duty == PASSTHROUGH:
        model_turn.count_usage(run, task)
    elif task.type == LLM_CHAT_COMPLETE and (reply := model_turn.take_reply(run, task)):
        task.output = task.output | {"result": reply.message.message}
    if task.status is TaskStatus.COMPLETED:
        return task.output
    if run.progress.stopping:
        drop_unchecked_work(run)
        return None
    if task.type == LLM_CHAT_COMPLETE and task.status is TaskStatus.FAILED:
        model_turn.back_off(run, task)
    elif (delay_ms := retry_delay_ms(run, task)) is not None:
        schedule(run, next_attempt(run, task, delay_ms))
    else:
        end(run, WorkflowStatus.FAILED, f"{task.ref} ended as {task.status}: {task.reason}")
    task.failed_run = not run.is_live
    return None


def drop_unchecked_work(run: AgentRun) -> None:
    for call in tools.pending_calls(run):
        tools.decline(run, call.for_history, "The run was stopped.")
    for check in run.progress.checks:
        if task := run.latest.get(check.call):  # its result would go into the history
            tools.overrule(run, task, {"error": "The run was stopped before this was checked."})
    replan(run)
