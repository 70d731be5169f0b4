"""The guardrail steps. Checks go one at a time, since a fix changes what the next one sees."""

from functools import partial

from tenuto.model.codec import as_text
from tenuto.model.records import BetweenTurns, GuardrailCheck, GuardrailReview, TaskRecord, Tools
from tenuto.model.tasks import TaskStatus
from tenuto.rules.agents.core import pauses
from tenuto.rules.agents.core.run import AgentRun
from tenuto.rules.agents.core.step import Fail, Goto, Result, Step
from tenuto.rules.agents.hooks.guardrails import stages
from tenuto.rules.agents.hooks.guardrails.judges import ask_judge, objection_in
from tenuto.rules.agents.hooks.guardrails.stages import Stage, guardrail_of
from tenuto.rules.agents.turn.helper_tasks import when_answered
from tenuto.rules.agents.turn.tool_calls import decline, waiting_calls
from tenuto.rules.agents.turn.tool_results import replace_result


def _begin(stage: Stage, run: AgentRun) -> Result:
    run.state.checks = stage.checks(run)
    return _next_check(stage, run)


def _next_check(stage: Stage, run: AgentRun) -> Result:
    if not run.state.checks:
        stage.passed(run)
        return None
    if run.stopping:
        return _drop_unchecked(run)
    check = run.state.checks[0]
    guardrail = guardrail_of(run, check)
    if (message := stage.known_objection(run, check)) is not None:
        return (_fail if guardrail.on_fail == "raise" else _retry)(stage, run, check, message)
    ref = f"{run.agent.config.name}_{stage.step}_{check.guardrail}"
    ref += f"_{check.call}" if check.call else f"__{run.state.turn}"
    ask_judge(run, stage.step, ref, guardrail, stage.text(run, check), _retries_used(run, check))
    return None


def _ended(stage: Stage, run: AgentRun, task: TaskRecord) -> Result:
    if task.id in run.pauses:
        return _drop_unchecked(run) if run.stopping else _reviewed(stage, run, task)
    result = when_answered(run, task, partial(_judged, stage))
    unjudged = run.stopping and task.status is not TaskStatus.COMPLETED
    return _drop_unchecked(run) if unjudged else result


def _judged(stage: Stage, run: AgentRun, task: TaskRecord) -> Result:
    check = run.state.checks[0]
    guardrail = guardrail_of(run, check)
    if not (objection := objection_in(task.output, guardrail)):
        return _accept(stage, run, check)
    match "raise" if objection.final else guardrail.on_fail:
        case "retry" if stage.takes_retry:
            return _retry(stage, run, check, objection.message)
        case "fix" if not stage.takes_fix:
            return _retry(stage, run, check, objection.message)
        case "fix" if objection.fixed is not None:
            return _accept(stage, run, check, objection.fixed)
        case "human" if run.stopping:
            return _drop_unchecked(run)
        case "human":
            _ask_review(stage, run, guardrail.name, objection.message, stage.text(run, check))
            return None
    return _fail(stage, run, check, objection.message)


def _ask_review(stage: Stage, run: AgentRun, guardrail: str, message: str, content: str) -> None:
    name = f"{run.agent.config.name}_guardrail_human"
    question = f"The guardrail '{guardrail}' objects: {message}\nApprove this?\n\n{content}"
    details = {"guardrail": guardrail, "message": message, "content": content}
    ref = f"{name}__{run.state.turn}"
    pauses.ask(run, stage.step, ref, name, GuardrailReview(), question, details)


def _reviewed(stage: Stage, run: AgentRun, task: TaskRecord) -> Result:
    check, verdict = run.state.checks[0], pauses.verdict_of(task)
    if (edited := task.output.get("edited_output")) not in (None, ""):
        return _accept(stage, run, check, as_text(edited))
    if verdict.approved:
        return _accept(stage, run, check)
    if verdict.approved is None and verdict.comment:
        return _send_back(stage, run, check, f"A reviewer replied: {verdict.comment}")
    return _fail(stage, run, check, f"A reviewer rejected it. {verdict.comment}".strip())


def _accept(stage: Stage, run: AgentRun, check: GuardrailCheck, fixed: str | None = None) -> Result:
    if fixed is not None:
        stage.fix(run, check, fixed)
    event = "guardrail_pass" if fixed is None else "guardrail_fix"
    run.emit(event, guardrailName=guardrail_of(run, check).name)
    run.state.checks = run.state.checks[1:]
    return _next_check(stage, run)


def _retry(stage: Stage, run: AgentRun, check: GuardrailCheck, message: str) -> Result:
    if _retries_used(run, check) >= guardrail_of(run, check).max_retries:
        return _fail(stage, run, check, message)
    retries, key = run.carryover.guardrail_retries, _key(check)
    run.carryover.guardrail_retries = retries | {key: [*retries.get(key, []), run.state.turn]}
    return _send_back(stage, run, check, message)


def _send_back(stage: Stage, run: AgentRun, check: GuardrailCheck, message: str) -> Result:
    # Not `guardrail_fail`, for which the SDK calls the whole run failed.
    run.emit("guardrail_retry", guardrailName=guardrail_of(run, check).name, content=message)
    run.state.checks = [other for other in run.state.checks if other.call != check.call]
    return stage.send_back(run, check, message) or _next_check(stage, run)


def _fail(stage: Stage, run: AgentRun, check: GuardrailCheck, message: str) -> Fail:
    name = guardrail_of(run, check).name
    run.emit("guardrail_fail", guardrailName=name, content=message)
    return Fail(f"Guardrail '{name}' failed: {message}", retry_from=stage.step)


def _drop_unchecked(run: AgentRun) -> Goto:
    """A run that is stopping checks no more, so nothing unchecked may run or reach the history."""
    if isinstance(run.state.phase, Tools):
        for call in waiting_calls(run):
            decline(run, call, "The run was stopped.")
    for check in run.state.checks:
        if task := run.latest.get(check.call):
            replace_result(run, task, {"error": "The run was stopped before this was checked."})
    run.state.checks = []
    return Goto(BetweenTurns())


def _retries_used(run: AgentRun, check: GuardrailCheck) -> int:
    """Calls that are blocked in one turn cost one retry: the model has had one chance."""
    return len(set(run.carryover.guardrail_retries.get(_key(check), [])) - {run.state.turn})


def _key(check: GuardrailCheck) -> str:
    return f"{check.tool}/{check.guardrail}"


def _step(stage: Stage) -> Step:
    return Step(stage.step, partial(_begin, stage), partial(_ended, stage), stage.wanted, True)


ON_PROMPT, ON_ANSWER = _step(stages.PromptStage()), _step(stages.AnswerStage())
ON_ARGUMENTS, ON_RESULTS = _step(stages.ArgumentStage()), _step(stages.ResultStage())
