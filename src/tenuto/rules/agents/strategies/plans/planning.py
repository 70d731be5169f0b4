"""`plan_execute`: get a plan, have a child carry it out, and turn to the fallback if that fails.

A plan runs once. An answer that is retried goes to the fallback, never to the plan again.
"""

from functools import partial

from tenuto.model.addresses import is_web_address
from tenuto.model.codec import Json, as_text, from_python
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.config.agent import Agent
from tenuto.rules.agents.config.teams import FALLBACK_CHILD, PLANNER_CHILD, STEPS_CHILD
from tenuto.rules.agents.core.children import paragraphs
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Jump, Result, Step, propose
from tenuto.rules.agents.strategies.base import Strategy, propose_reply, start_member, when_replied
from tenuto.rules.agents.strategies.plans.planner_prompt import FETCH, planner_prompt
from tenuto.rules.agents.strategies.plans.reading import object_in, read_plan
from tenuto.rules.agents.tool_types.agent_tool import reply_of


def ref_of(agent: Agent, part: str) -> str:
    return f"{agent.config.name}_{part}"


def _task(run: AgentRun, part: str) -> TaskRecord | None:
    return run.latest.get(ref_of(run.agent, part))


def _begin(run: AgentRun) -> Result:
    if run.state.turn > 1:
        return Jump(ANSWER.name)
    return None if run.input.get("static_plan") is None else Jump(EXECUTE.name)


def _ask_planner(run: AgentRun) -> None:
    ref = ref_of(run.agent, "planner")
    start_member(run, PLANNER.name, ref, PLANNER_CHILD, planner_prompt(run))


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
    task = start_member(run, EXECUTE.name, ref_of(run.agent, part), STEPS_CHILD, run.prompt)
    task.input["workflowInput"] |= {"static_plan": plan, "cwd": run.input.get("cwd", ".")}


def _carried_out(run: AgentRun, task: TaskRecord) -> Result:
    """A plan that a person rejected or cancelled is no job for the fallback."""
    has_failed = task.status not in (TaskStatus.COMPLETED, TaskStatus.CANCELED)
    if has_failed and FALLBACK_CHILD in run.agent.children and not run.stopping:
        task.status = TaskStatus.COMPLETED_WITH_ERRORS
        return None
    return when_replied(run, task)


def _answer(run: AgentRun) -> Result:
    executed, has_fallback = _task(run, "plan_exec"), FALLBACK_CHILD in run.agent.children
    if executed is None or executed.status is not TaskStatus.COMPLETED:
        problem = executed.reason if executed else _flaw(run) or ""
        if not has_fallback:
            return Fail(problem, retry_from=ANSWER.name)
        _fall_back(run, f"Errors:\n{problem}")
    elif has_fallback and run.state.turn > 1:
        _fall_back(run, f"The plan was carried out. Its result:\n{reply_of(executed)}")
    elif has_fallback or not run.control.notes:
        return propose("STOP", reply_of(executed))
    else:  # no model is left to see them
        unseen, run.control.notes = run.control.notes, []
        return propose("STOP", reply_of(executed), {"unseenSignals": unseen})
    return None


def _fall_back(run: AgentRun, outcome: str) -> None:
    plan = _plan(run)
    run.deliver_notes(run.control.notes)
    prompt = paragraphs(run.prompt, f"Plan:\n{as_text(plan)}" if plan else "", outcome)
    start_member(run, ANSWER.name, ref_of(run.agent, "fallback"), FALLBACK_CHILD, prompt)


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


PLAN = Step("plan", _begin)
PLANNER = Step("planner", _ask_planner, when_replied)
SOURCE = Step("plan_source", _ask_source)
EXECUTE = Step("plan_exec", _execute, _carried_out)
ANSWER = Step("plan_answer", _answer, partial(when_replied, then=propose_reply))
PLANNING = Strategy((PLAN, FETCH, PLANNER, SOURCE, EXECUTE, ANSWER), ("tools",), check=_check)
