"""The child that carries out a plan. The plan stands in for the model, and asks for the tools.

So each call meets the same schema, guardrails and approval as one that a model makes.
"""

from tenuto.model.chat import ChatReply, Message, ToolCall
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError
from tenuto.model.plans import Generate, Operation
from tenuto.model.records import Doer, TaskRecord
from tenuto.model.tasks import SUB_WORKFLOW, TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty, Phase, replan
from tenuto.rules.agents.calling import tools
from tenuto.rules.agents.calling.calls import read_calls
from tenuto.rules.agents.calling.payloads import tool_result
from tenuto.rules.agents.ending.outcome import REJECTED, conclude
from tenuto.rules.agents.errands import answer_of, ask_model
from tenuto.rules.agents.plans.reading import object_in
from tenuto.rules.agents.plans.references import resolved
from tenuto.rules.agents.plans.rounds import PlanRun
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.transcript import paragraphs
from tenuto.rules.tasks.lifecycle import end

_WRITE_ARGUMENTS = "Write the arguments for a call of the tool {}. Answer with only a JSON object."


def _begin(run: AgentRun) -> None:
    try:
        course = PlanRun(run)
    except InvalidError as error:
        _fail(run, f"The plan is invalid: {error}", ROUND.name)
        return
    if round_ := course.current():
        replan(run, CALL.name)
        for place, operation in enumerate(round_.operations):
            if operation.generate:
                _generate(run, course, place, operation.tool, operation.generate)
    elif objections := course.objections():
        _fail(run, "\n".join(objections), ROUND.name)
    elif course.plan.validation:
        conclude(run, "STOP", "passed")
    else:
        conclude(run, "STOP", as_text(course.value_of(course.plan.steps[-1].id)))


def _generate(run: AgentRun, course: PlanRun, place: int, tool: str, how: Generate) -> None:
    schema, context = run.agent.tools[tool].input_schema, resolved(how.context, course.value_of)
    brief = paragraphs(
        _WRITE_ARGUMENTS.format(tool),
        f"It must fit this JSON Schema: {as_text(schema)}" if schema else "",
        f"An example: {as_text(how.output_schema)}" if how.output_schema else "",
    )
    request = paragraphs(
        how.instructions, "" if context is None else f"Context:\n{as_text(context)}"
    )
    messages = [Message("system", brief), Message("user", request)]
    ref = _generation_ref(run, place)
    ask_model(
        run, ROUND.name, ref, messages, how.model or "", how.max_tokens or None, how.temperature
    )


def _generation_ref(run: AgentRun, place: int) -> str:
    return f"generate_{run.progress.turn}_{place}"


def _generated(run: AgentRun, task: TaskRecord) -> None:
    answer = answer_of(run, task)
    if answer is not None and object_in(answer["result"]) is None and not run.progress.stopping:
        task.failed_run = True
        _fail(run, f"The model wrote no JSON object in {task.ref}", CALL.name)


def _call(run: AgentRun) -> None:
    if run.progress.stopping:
        return
    course = PlanRun(run)
    round_ = course.current()
    assert round_ is not None
    asked = [
        ToolCall("", operation.tool, as_text(_arguments(run, course, place, operation)))
        for place, operation in enumerate(round_.operations)
    ]
    reply = ChatReply(Message("assistant", tool_calls=asked), finish_reason="TOOL_CALLS")
    calls = read_calls(run.agent, run.progress.turn, reply)
    run.say(Message("assistant", tool_calls=[call.for_history for call in calls]))
    tools.begin_round(run, calls)
    replan(run, Phase.CALLING, CHECK.name)


def _arguments(run: AgentRun, course: PlanRun, place: int, operation: Operation) -> Json:
    """A worker that has a parameter for one of the run's own inputs is given it."""
    if operation.generate:
        given = object_in(run.latest[_generation_ref(run, place)].output["result"]) or {}
    else:
        given = resolved(operation.args, course.value_of)
    declared = run.agent.tools[operation.tool].input_schema.get("properties")
    if operation.tool not in run.agent.workers or not isinstance(declared, dict):
        return given
    ambient = {name: run.input.get(name) for name in ("session_id", "cwd", "media")}
    return {name: value for name, value in ambient.items() if value and name in declared} | given


def _check(run: AgentRun) -> None:
    """A validator that fails has only not passed, and `on_failure` is still to run."""
    course, turn = PlanRun(run), run.progress.turn
    round_ = course.current()
    if round_ is None or run.progress.stopping:
        return
    tasks = course.tasks_in(turn, len(round_.operations))
    failed = [task for task in tasks if task.status is not TaskStatus.COMPLETED]
    if rejected := next(filter(_is_rejected_child, tasks), None):
        tools.report_results(run)
        conclude(run, REJECTED, rejection=rejected.output.get("rejectionReason") or "")
    elif failed and turn != course.validation_turn:
        for task in failed:
            task.failed_run = task.doer is not Doer.RULES
            run.touch(task)
        errors = "; ".join(f"{task.name}: {as_text(tool_result(task))}" for task in failed)
        _fail(run, f"Step '{round_.step_id}' failed. {errors}", Phase.CALLING, CHECK.name)


def _is_rejected_child(task: TaskRecord) -> bool:
    """No model is there to be told of it, so the steps after it must not run."""
    return task.type == SUB_WORKFLOW and task.output.get("finishReason") == REJECTED


def _fail(run: AgentRun, reason: str, *on_retry: str) -> None:
    """An operator's retry must not get past the failure."""
    replan(run, *on_retry)
    end(run, WorkflowStatus.FAILED, reason)


ROUND = Duty("plan_round", _begin, _generated)
CALL = Duty("plan_calls", _call)
CHECK = Duty("plan_check", _check)
STRATEGY = Strategy(ROUND, (CALL, CHECK), settings=("tools",))
