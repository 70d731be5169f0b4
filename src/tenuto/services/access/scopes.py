"""What a scoped key may ask for. A route, or a field of a start, is closed until it is listed."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec

from tenuto.engine.engine import Engine
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.errors import ForbiddenError, NotFoundError
from tenuto.model.roles import Key
from tenuto.model.scopes import UNSCOPED, Scope, current_scope
from tenuto.model.workflows import RerunRequest, StartWorkflowRequest
from tenuto.model.worlds import ForkRequest
from tenuto.store import pauses


def _routes(table: str) -> frozenset[str]:
    """Each line is a method, a path's beginning, and its endings, of which `.` is none."""
    lines = (line.split() for line in table.strip().splitlines())
    return frozenset(
        f"{method} {start}{'' if end == '.' else end}"
        for method, start, *ends in lines
        for end in ends or ["."]
    )


_OF_A_RUN = _routes("""
    GET /api/workflow/{id} . /status /why /export /usage /tasks
    PUT /api/workflow/{id} /pause /resume
    PUT /api/workflow/decide/{id}
    POST /api/workflow/{id} /messages /retry /restart /rerun /resetcallbacks
    DELETE /api/workflow/{id} . /remove /terminate-remove
    POST /api/tasks/{id}/{status}/signal . /sync
    GET /api/agent /execution/{id} /stream/{id}
    GET /api/agent/{id} /status /model-calls /forks
    PUT /api/agent/{id} /pause /resume
    POST /api/agent/{id} /respond /stop /signal /fork
    DELETE /api/agent/{id}/cancel
    GET /api/agent/executions/{id} . /full /tasks
    POST /api/agent/executions/{id} /retry /restart /rerun
    DELETE /api/agent/executions/{id} . /record
    GET /runs/{id}
    POST /runs/{id} /stop /fork /signal /pause /resume /retry /rerun /terminate
""")
_OF_A_TASK = _routes("""
    GET /api/tasks/{id} . /log
    GET /api/agent/tasks/{id}/log
""")
_OF_A_PAUSE = _routes("""
    GET /api/inbox/{id}
    POST /api/inbox/{id}/answer
    GET /inbox/{id}
    POST /inbox/{id}/answer
""")
# The engine and the store keep these inside the scope.
_CONFINED = _routes("""
    POST /api/workflow . /{name} /execute/{name}/{version} /{name}/correlated
    GET /api/workflow/search . -v2 -by-tasks -by-tasks-v2
    GET /api/workflow /running/{name} /{name}/correlated/{correlationId}
    PUT /api/workflow/bulk /pause /resume
    POST /api/workflow/bulk /retry /restart /terminate /search
    DELETE /api/workflow/bulk /remove /terminate-remove
    GET /api /tasks/search /tasks/search-v2 /ids/{prefix} /inbox /media/{reference} /usage
    POST /api/agent/start
    GET /api/agent /executions /executions/search /sessions /sessions/{id}
    DELETE /api/agent/sessions/{id}
    PUT /api/agent/executions/bulk /pause /resume
    POST /api/agent/executions/bulk /retry /restart /terminate
    POST /api/a2a/{kind}/{name} . / /rpc
    POST /mcp
    GET / . runs inbox usage agents/{name}/chat
    POST / agents/{name}/start agents/{name}/chat workflows/{name}/start
""")
# These show what is deployed, and nothing of any run.
_SHARED = _routes("""
    GET /api /version /a2a/{kind} /agent/list /agent/{name} /agent/definitions/{name}
    GET /api/metadata/workflow . /latest-versions /names /names-and-versions
    GET /api/metadata/workflow/{name} . /versions
    GET / agents agents/{name} workflows workflows/{name}
    * /{path}
""")
OPEN_ROUTES = _OF_A_RUN | _OF_A_TASK | _OF_A_PAUSE | _CONFINED | _SHARED

_ANY_START = "name version labels idempotency_key"
_OPEN_FIELDS = {
    AgentStartRequest: f"""{_ANY_START} agent_name prompt session_id run_id context media state
        timeout_seconds""".split(),
    StartWorkflowRequest: f"""{_ANY_START} input correlation_id priority idempotency_strategy
        created_by""".split(),
    ForkRequest: f"{_ANY_START} at result message tools".split(),
    RerunRequest: ["re_run_from_workflow_id", "re_run_from_task_id", "correlation_id"],
}


def check_fields(request: object) -> None:
    """The other fields would change what a deployed definition does, or may spend."""
    if not current_scope.get():
        return
    for kind, allowed in _OPEN_FIELDS.items():
        if isinstance(request, kind):
            for field in msgspec.structs.fields(request):
                value = getattr(request, field.name)
                if field.name not in allowed and value not in (None, "", _default(field)):
                    raise ForbiddenError(
                        f"A scoped key runs definitions as deployed, and cannot send "
                        f"`{field.encode_name}`"
                    )


def _default(field: msgspec.structs.FieldInfo) -> object:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


class Scopes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def check_route(self, key: Key, route: str, path: Mapping[str, str]) -> None:
        """Call it inside the key's scope. What is another's gets the words for what is missing."""
        if route not in OPEN_ROUTES:
            raise ForbiddenError(f"The key '{key.name}' is scoped, and cannot use {route}")
        id = path.get("id", "")
        if "\0" in id:  # which the route refuses
            return
        if route in _OF_A_RUN and not await self._sees(id):
            raise NotFoundError(f"No such execution: {id}")
        if route in _OF_A_TASK:
            if not await self._sees(await self._engine.store.execution_of_task(id)):
                raise NotFoundError(f"No such task found by id: {id}")
        elif route in _OF_A_PAUSE:
            found = await pauses.by_id(self._engine.store, id)
            if not await self._sees(found.execution.id if found else None):
                raise NotFoundError(f"No such pause: {id}")

    async def of_run(self, execution_id: str) -> Scope:
        with suppress(NotFoundError):  # it runs on another server
            return await self._engine.read(execution_id, lambda run: run.execution.scope)
        return UNSCOPED

    async def _sees(self, execution_id: str | None) -> bool:
        with suppress(NotFoundError):
            return bool(execution_id) and await self._engine.read(str(execution_id), lambda _: True)
        return False
