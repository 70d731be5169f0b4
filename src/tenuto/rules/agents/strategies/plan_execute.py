"""`plan_execute`: get a plan, have a child carry it out, and turn to the fallback if that fails.

A plan runs once. An answer that is sent back goes to the fallback, never to the plan again.
"""

from tenuto.model.addresses import is_web_address
from tenuto.model.codec import Json, as_text, from_python
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.model.workflows import WorkflowStatus
from tenuto.rules.agents.agenda import Duty, do_next
from tenuto.rules.agents.agent import Agent
from tenuto.rules.agents.calling.payloads import reply_of
from tenuto.rules.agents.ending.outcome import propose
from tenuto.rules.agents.plans import brief, cast
from tenuto.rules.agents.plans.reading import object_in, read_plan
from tenuto.rules.agents.run import AgentRun
from tenuto.rules.agents.strategies.members import pass_on_signals, start_member, take_reply
from tenuto.rules.agents.strategies.strategy import Strategy
from tenuto.rules.agents.strategies.transcript import paragraphs, prompt_of
from tenuto.rules.agents.teams.children import fail_for_want_of
from tenuto.rules.tasks.lifecycle import end


def ref_of(agent: Agent, part: str) -> str:
    return f"{agent.config.name}_{part}"


def _task(run: AgentRun, part: str) -> TaskRecord | None:
    return run.latest.get(ref_of(run.agent, part))


def _begin(run: AgentRun) -> None:
    if run.progress.turn > 1:
        do_next(run, ANSWER.name)
    elif run.input.get("static_plan") is not None:
        do_next(run, EXECUTE.name, ANSWER.name)
    else:
        do_next(run, brief.FETCH.name, PLANNER.name, SOURCE.name, EXECUTE.name, ANSWER.name)


def _ask_planner(run: AgentRun) -> None:
    if not run.progress.stopping:
        ref = ref_of(run.agent, "planner")
        start_member(run, PLANNER.name, ref, cast.PLANNER, brief.planner_prompt(run))


def _planned(run: AgentRun, task: TaskRecord) -> None:
    take_reply(run, task)


def _ask_source(run: AgentRun) -> None:
    source = run.agent.config.plan_source
    if source and _plan(run) is None:
        _carry_out(run, "plan_source", {"steps": [{"operations": [from_python(source)]}]})


def _plan(run: AgentRun) -> Json | None:
    static: Json | None = run.input.get("static_plan")
    if static is not None:
        return static
    tasks = filter(None, (_task(run, "planner"), _task(run, "plan_source")))
    return next(filter(None, (object_in(reply_of(task), having="steps") for task in tasks)), None)


def _flaw(run: AgentRun) -> str | None:
    """Why there is no plan to run."""
    if (plan := _plan(run)) is None:
        source = _task(run, "plan_source")
        tried = f" `planSource` gave none either. {source.reason}".rstrip() if source else ""
        return f"The planner's reply holds no plan.{tried}"
    try:
        read_plan(plan, run.agent.tools)
    except InvalidError as error:
        return f"The plan is invalid: {error}"
    return None


def _execute(run: AgentRun) -> None:
    if _flaw(run) is None:
        _carry_out(run, "plan_exec", _plan(run))


def _carry_out(run: AgentRun, part: str, plan: Json | None) -> None:
    if not run.progress.stopping:
        task = start_member(run, EXECUTE.name, ref_of(run.agent, part), cast.STEPS, prompt_of(run))
        given = {"static_plan": plan, "cwd": run.input.get("cwd", ".")}
        task.input["workflowInput"] |= given


def _carried_out(run: AgentRun, task: TaskRecord) -> None:
    """A plan that a person rejected or cancelled is no job for the fallback."""
    if task.status in (TaskStatus.COMPLETED, TaskStatus.CANCELED) or run.progress.stopping:
        take_reply(run, task)
    elif cast.FALLBACK in run.agent.children:
        task.status = TaskStatus.COMPLETED_WITH_ERRORS
    else:
        fail_for_want_of(run, task)


def _answer(run: AgentRun) -> None:
    progress, executed = run.progress, _task(run, "plan_exec")
    if progress.stopping:
        return
    has_fallback = cast.FALLBACK in run.agent.children
    if executed is None or executed.status is not TaskStatus.COMPLETED:
        problem = executed.reason if executed else _flaw(run) or ""
        if has_fallback:
            _fall_back(run, f"Errors:\n{problem}")
        else:
            do_next(run, ANSWER.name)  # an operator's retry must not get past it
            end(run, WorkflowStatus.FAILED, problem)
    elif has_fallback and progress.turn > 1:
        _fall_back(run, f"The plan was carried out. Its result:\n{reply_of(executed)}")
    elif has_fallback or not progress.notes:
        propose(run, "STOP", reply_of(executed))
    else:  # no model is left to see them
        unseen, progress.notes = progress.notes, []
        propose(run, "STOP", reply_of(executed), {"unseenSignals": unseen})


def _fall_back(run: AgentRun, outcome: str) -> None:
    plan = _plan(run)
    pass_on_signals(run, run.progress.notes)
    prompt = paragraphs(prompt_of(run), f"Plan:\n{as_text(plan)}" if plan else "", outcome)
    start_member(run, ANSWER.name, ref_of(run.agent, "fallback"), cast.FALLBACK, prompt)


def _fell_back(run: AgentRun, task: TaskRecord) -> None:
    if take_reply(run, task):
        propose(run, task.output.get("finishReason", "STOP"), reply_of(task))


def _check(agent: Agent) -> None:
    config = agent.config
    if config.planner is None or not config.tools or config.agents:
        raise InvalidError("`plan_execute` needs `planner` and `tools`, and takes no `agents`")
    if config.plan_source and config.plan_source.tool not in agent.tools:
        raise InvalidError(f"`planSource`: '{config.plan_source.tool}' is not among `tools`")
    for entry in config.planner_context:
        if (entry.text is None) != bool(entry.url) or (entry.url and not is_web_address(entry.url)):
            raise InvalidError("A `plannerContext` entry needs either `text` or an http(s) `url`")
    lenient = [g for tool in config.tools for g in tool.guardrails if g.on_fail != "raise"]
    if lenient and config.fallback is None:
        raise InvalidError(
            f"The guardrail '{lenient[0].name}' has the onFail '{lenient[0].on_fail}', but any "
            "objection fails a plan: use 'raise', or give the agent a `fallback`"
        )


PLAN = Duty("plan", _begin)
PLANNER = Duty("planner", _ask_planner, _planned)
SOURCE = Duty("plan_source", _ask_source)
EXECUTE = Duty("plan_exec", _execute, _carried_out)
ANSWER = Duty("plan_answer", _answer, _fell_back)
STRATEGY = Strategy(
    PLAN, (brief.FETCH, PLANNER, SOURCE, EXECUTE, ANSWER), settings=("tools",), check=_check
)
