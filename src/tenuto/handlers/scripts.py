"""Tasks that run a script: INLINE, LAMBDA, JSON_JQ_TRANSFORM, conditions and regex guardrails."""

from typing import Any

from tenuto.clients.scripts import Scripts
from tenuto.model.errors import InvalidError
from tenuto.model.guardrails import RegexSearchInput
from tenuto.model.handlers import Context
from tenuto.model.scripts import JAVASCRIPT_EVALUATORS, VALUE_PARAM, ScriptError, ScriptTimeoutError
from tenuto.model.tasks import Task, TaskResult, TaskStatus
from tenuto.model.wire import convert


class _ScriptTask:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts


class Inline(_ScriptTask):
    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            return task.result(TaskStatus.COMPLETED, {"result": await self._evaluate(task)})
        except ScriptTimeoutError as error:
            return _failure(task, TaskStatus.FAILED, error)
        except InvalidError as error:
            return _failure(task, TaskStatus.FAILED_WITH_TERMINAL_ERROR, error)

    async def _evaluate(self, task: Task) -> Any:
        evaluator = task.input_data.get("evaluatorType") or "javascript"
        if evaluator not in (*JAVASCRIPT_EVALUATORS, VALUE_PARAM):
            raise InvalidError(f"The evaluator '{evaluator}' is not supported")
        source = _source(task, "expression")
        if evaluator == VALUE_PARAM:
            return task.input_data.get(source)
        return await self._scripts.javascript(source, task.input_data, task.workflow_instance_id)


class Lambda(_ScriptTask):
    """The forerunner of INLINE. Its script is the body of a function."""

    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            source = f"(function () {{{_source(task, 'scriptExpression')}\n}})()"
            value = await self._scripts.javascript(
                source, task.input_data, task.workflow_instance_id
            )
        except InvalidError as error:
            return _failure(task, TaskStatus.FAILED, error)
        return task.result(TaskStatus.COMPLETED, {"result": value})


class JqTransform(_ScriptTask):
    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            query = _source(task, "queryExpression")
            values = await self._scripts.jq(query, task.input_data, task.workflow_instance_id)
        except InvalidError as error:
            return _failure(task, TaskStatus.FAILED, error)
        output = {"result": values[0] if values else None, "resultList": values}
        return task.result(TaskStatus.COMPLETED, output)


def _source(task: Task, key: str) -> str:
    source = task.input_data.get(key)
    if not isinstance(source, str) or not source.strip():
        raise InvalidError(f"The input `{key}` must be text that is not empty")
    return source


def _failure(task: Task, status: TaskStatus, error: InvalidError) -> TaskResult:
    return task.result(status, {"error": str(error)}, str(error))


class Condition(_ScriptTask):
    """The script of a SWITCH, a DECISION or a DO_WHILE."""

    async def run(self, task: Task, context: Context) -> TaskResult:
        source, bindings = task.input_data["source"], task.input_data["bindings"]
        try:
            value = await self._scripts.javascript(source, bindings, task.workflow_instance_id)
        except ScriptError as error:
            return task.result(TaskStatus.FAILED, reason=str(error))
        return task.result(TaskStatus.COMPLETED, {"result": value})


class RegexSearch(_ScriptTask):
    """A guardrail's patterns. A match can take very long, so it runs in a child process."""

    async def run(self, task: Task, context: Context) -> TaskResult:
        try:
            given = convert(task.input_data, RegexSearchInput)
            owner = task.workflow_instance_id
            matches = await self._scripts.search(given.patterns, given.content, owner)
        except InvalidError as error:
            return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=str(error))
        return task.result(TaskStatus.COMPLETED, {"matched": any(matches)})
