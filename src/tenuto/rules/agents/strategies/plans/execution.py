"""The child that carries out a plan. The plan stands in for the model, and asks for the tools.

So each call meets the same schema, guardrails and approval as one that a model makes.
"""

from functools import partial

from tenuto.model.chat import ChatReply, Message, ToolCall
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError
from tenuto.model.plans import PLAN_STEPS, Generate, Operation
from tenuto.model.records import Executor, TaskRecord
from tenuto.model.tasks import SUB_WORKFLOW, TaskStatus
from tenuto.rules.agents.core.children import paragraphs
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import REJECTED, Fail, Result, Step, conclude
from tenuto.rules.agents.strategies.base import Strategy
from tenuto.rules.agents.strategies.plans.reading import object_in, resolved
from tenuto.rules.agents.strategies.plans.rounds import PlanRun
from tenuto.rules.agents.tool_types import tool_result
from tenuto.rules.agents.turn.helper_tasks import ask_model, when_answered
from tenuto.rules.agents.turn.tool_calls import begin_round, read_calls
from tenuto.rules.agents.turn.tool_results import report_results

_WRITE_ARGUMENTS = "Write the arguments for a call of the tool {}. Answer with only a JSON object."


def _begin(run: AgentRun) -> Result:
    try:
        plan_run = PlanRun(run)
    except InvalidError as error:
        return Fail(f"The plan is invalid: {error}", retry_from=ROUND.name)
    if round_ := plan_run.current():
        for index, operation in enumerate(round_.operations):
            if operation.generate:
                _generate(run, plan_run, index, operation.tool, operation.generate)
        return None
    if objections := plan_run.objections():
        return Fail("\n".join(objections), retry_from=ROUND.name)
    last = plan_run.plan.steps[-1].id
    return conclude(
        "STOP", "passed" if plan_run.plan.validation else as_text(plan_run.value_of(last))
    )


def _generate(run: AgentRun, plan_run: PlanRun, index: int, tool: str, how: Generate) -> None:
    schema, context = run.input_schema(tool), resolved(how.context, plan_run.value_of)
    instructions = paragraphs(
        _WRITE_ARGUMENTS.format(tool),
        f"It must fit this JSON Schema: {as_text(schema)}" if schema else "",
        f"An example: {as_text(how.output_schema)}" if how.output_schema else "",
    )
    request = paragraphs(
        how.instructions, "" if context is None else f"Context:\n{as_text(context)}"
    )
    messages = [Message("system", instructions), Message("user", request)]
    ref = _generation_ref(run, index)
    ask_model(
        run, ROUND.name, ref, messages, how.model or "", how.max_tokens or None, how.temperature
    )


def _generation_ref(run: AgentRun, index: int) -> str:
    return f"generate_{run.state.turn}_{index}"


def _generated(run: AgentRun, task: TaskRecord) -> Result:
    if object_in(task.output["result"]) is not None or run.stopping:
        return None
    task.failed_run = True
    return Fail(f"The model wrote no JSON object in {task.ref}")


def _call(run: AgentRun) -> Result:
    plan_run = PlanRun(run)
    round_ = plan_run.current()
    assert round_ is not None
    asked = [
        ToolCall("", operation.tool, as_text(_arguments(run, plan_run, index, operation)))
        for index, operation in enumerate(round_.operations)
    ]
    reply = ChatReply(Message("assistant", tool_calls=asked), finish_reason="TOOL_CALLS")
    calls = read_calls(run.agent, run.state.turn, reply)
    run.say(Message("assistant", tool_calls=[call.for_history for call in calls]))
    return begin_round(run, calls)


def _arguments(run: AgentRun, plan_run: PlanRun, index: int, operation: Operation) -> Json:
    """A worker that has a parameter for one of the run's own inputs is given it."""
    if operation.generate:
        given = object_in(run.latest[_generation_ref(run, index)].output["result"]) or {}
    else:
        given = resolved(operation.args, plan_run.value_of)
    declared = run.input_schema(operation.tool).get("properties")
    if operation.tool not in run.agent.workers or not isinstance(declared, dict):
        return given
    ambient = {name: run.input.get(name) for name in ("session_id", "cwd", "media")}
    return {name: value for name, value in ambient.items() if value and name in declared} | given


def _check(run: AgentRun) -> Result:
    """A validator that fails has only not passed, and `on_failure` is still to run."""
    plan_run, turn = PlanRun(run), run.state.turn
    if (round_ := plan_run.current()) is None:
        return None
    tasks = plan_run.tasks_in(turn, len(round_.operations))
    if rejected := next(filter(_is_rejected_child, tasks), None):
        report_results(run)
        return conclude(REJECTED, rejection=rejected.output.get("rejectionReason") or "")
    failed = [task for task in tasks if task.status is not TaskStatus.COMPLETED]
    if not failed or turn == plan_run.validation_turn:
        return None
    for task in failed:
        task.failed_run = task.executor is not Executor.RULES
        run.touch(task)
    errors = "; ".join(f"{task.name}: {as_text(tool_result(task))}" for task in failed)
    return Fail(f"Step '{round_.step_id}' failed. {errors}", retry_from="before_tool")


def _is_rejected_child(task: TaskRecord) -> bool:
    """No model is there to be told of it, so the steps after it must not run."""
    return task.type == SUB_WORKFLOW and task.output.get("finishReason") == REJECTED


ROUND = Step("plan_round", _begin, partial(when_answered, then=_generated))
CHECK_ROUND = Step("plan_check", _check, None, lambda agent: agent.strategy == PLAN_STEPS)
PLAN_ROUNDS = Strategy((ROUND, Step("plan_calls", _call)), ("tools",))
