"""Plain Python functions as tasks and as agents' tools."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, TypeVar, overload

from tenuto.handlers.signatures import Signature
from tenuto.handlers.threads import on_own_thread, on_side_loop
from tenuto.model.chat import ToolSpec
from tenuto.model.codec import from_python, whole_characters
from tenuto.model.errors import InvalidError
from tenuto.model.handlers import Context, Handler
from tenuto.model.tasks import Task, TaskResult, TaskStatus

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)

MARK = "__tenuto_worker__"  # the attribute that holds a marked function's task name


class TerminalError(Exception):
    """Raise this in a function to fail its task with no retry."""


@overload
def worker(function: F, /) -> F: ...
@overload
def worker(*, name: str = "") -> Callable[[F], F]: ...
def worker(function: Any = None, /, *, name: str = "") -> Any:
    """Mark a function, sync or async, as the one that does the task or tool of its name."""
    if function is None:
        return partial(worker, name=name)
    if not callable(function):
        raise TypeError('@worker takes its name as a keyword: @worker(name="...")')
    setattr(function, MARK, name or function.__name__)
    return function


class Function:
    """The handler that calls one function."""

    is_tool = True  # a model may be offered it

    def __init__(
        self, function: Callable[..., Any], name: str = "", description: str | None = None
    ) -> None:
        self.function = function
        try:
            self.name: str = name or getattr(function, MARK, None) or function.__name__
            self._signature = Signature(function)
        except Exception as error:  # resolving a hint runs the user's code
            problem = f"Cannot use {function!r} as a worker: {described(error)}"
            raise InvalidError(problem) from error
        self.description = (inspect.getdoc(function) or "") if description is None else description
        self.input_schema = self._signature.schema
        self._is_async = inspect.iscoroutinefunction(function)

    async def run(self, task: Task, context: Context) -> TaskResult:
        call = partial(self._call, task, context)
        # Calling an async function runs none of it yet, so that needs no thread.
        outcome = call() if self._is_async else await on_own_thread(call)
        if isinstance(outcome, TaskResult):
            return outcome
        return await on_side_loop(self._finish(task, outcome))

    def _call(self, task: Task, context: Context) -> TaskResult | Awaitable[Any]:
        try:
            try:
                arguments = self._signature.bind(task.input_data, context)
            except InvalidError as error:
                reason = f"Invalid arguments for {self.name}: {error}"
                return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)
            value = self.function(*arguments.args, **arguments.kwargs)
            return value if inspect.isawaitable(value) else self._returned(task, value)
        except BaseException as error:
            return self._raised(task, error)

    async def _finish(self, task: Task, pending: Awaitable[Any]) -> TaskResult:
        try:
            return self._returned(task, await pending)
        except BaseException as error:  # if the host cancelled, nobody reads this result
            return self._raised(task, error)

    def _returned(self, task: Task, value: object) -> TaskResult:
        try:
            output = {} if value is None else from_python(value)
        except InvalidError as error:  # a retry would repeat the work, only to end the same way
            reason = f"Cannot store what {self.name} returned: {error}"
            return task.result(TaskStatus.FAILED_WITH_TERMINAL_ERROR, reason=reason)
        output = output if isinstance(output, dict) else {"result": output}
        return task.result(TaskStatus.COMPLETED, output)

    def _raised(self, task: Task, error: BaseException) -> TaskResult:
        log.debug("%s raised an exception", self.name, exc_info=error)
        terminal = isinstance(error, TerminalError)
        status = TaskStatus.FAILED_WITH_TERMINAL_ERROR if terminal else TaskStatus.FAILED
        return task.result(status, reason=described(error))


def described(error: BaseException) -> str:
    return whole_characters(f"{type(error).__name__}: {error}".removesuffix(": "))


def tool_specs(handlers: Iterable[Handler]) -> list[ToolSpec]:
    """How the functions among these handlers are shown to a model."""
    found = (handler for handler in handlers if isinstance(handler, Function))
    return [
        ToolSpec(each.name, each.description, each.input_schema) for each in found if each.is_tool
    ]
