"""The web application: every route, and one shape for every error."""

import logging
from importlib.metadata import version

from aiohttp import web
from aiohttp.typedefs import Handler

from tenuto.api import environment, inbox, monitoring, providers, queues, schedules, tasks, tokens
from tenuto.api.a2a import lookup, push
from tenuto.api.agents import admin, media, runs, sessions, skills, worker_reports
from tenuto.api.docs.routes import docs_routes
from tenuto.api.routing import SERVICES, Call, Routes, json_response, send_warnings
from tenuto.api.workflows import blocking, commands, executions, metadata, search
from tenuto.model.codec import whole_characters
from tenuto.model.errors import TenutoError, UnauthorizedError
from tenuto.model.limits import LIMITS
from tenuto.model.roles import Need
from tenuto.services.services import Services

log = logging.getLogger(__name__)
route = Routes("")

_TRY_AGAIN = (429, 503)


@route("GET", "/api/version", needs=Need.READ)
async def release(_: Call) -> str:
    return version("tenuto")


def web_application(services: Services, *, with_agents: bool) -> web.Application:
    app = web.Application(middlewares=[_errors_as_json], client_max_size=LIMITS.body_bytes)
    app[SERVICES] = services
    app.on_response_prepare.append(send_warnings)
    app.on_response_prepare.append(_say_when_to_retry)
    app.add_routes(blocking.route.table)  # first, since broader paths would match these too
    app.add_routes(commands.route.table)
    app.add_routes(monitoring.route.table)
    for routes in (route, metadata.route, executions.route, tasks.route, push.route):
        app.add_routes(routes.table)
    for routes in (providers.route, tokens.route, queues.route, schedules.route, inbox.route):
        app.add_routes(routes.table)
    for routes in (search.route, environment.route, lookup.route, docs_routes(app)):
        app.add_routes(routes.table)
    if with_agents:
        app.add_routes(sessions.route.table)  # first, or an id could be read as another route
        app.add_routes(runs.route.table)
        app.add_routes(admin.route.table)
        app.add_routes(worker_reports.route.table)
        app.add_routes(media.route.table)
        app.add_routes(skills.route.table)
    return app


async def _say_when_to_retry(_: web.Request, response: web.StreamResponse) -> None:
    if response.status in _TRY_AGAIN:
        response.headers.setdefault("Retry-After", "1")


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except UnauthorizedError as error:
        refusal = _error(error.status, str(error), error=error.code)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal
    except TenutoError as error:
        return _error(error.status, str(error))
    except web.HTTPRequestEntityTooLarge as error:
        message = f"A request's body cannot be over {LIMITS.body_bytes} bytes (--max-body-mb)"
        return _error(error.status, message)
    except web.HTTPException as error:
        return _error(error.status, f"{error.reason}: {request.method} {request.path}")
    except web.RequestPayloadError as error:
        return _error(400, f"The request's body is unreadable: {error}")
    except ConnectionError:
        return _error(400, "The client has left")
    except Exception:
        log.exception("%s %s failed", request.method, request.path)
        return _error(500, "Tenuto failed unexpectedly. The server's log has the details")


def _error(status: int, message: str, **more: str) -> web.Response:
    body = {
        "status": status,
        "message": whole_characters(message),
        "instance": "tenuto",
        "retryable": status in _TRY_AGAIN,
    }
    return json_response(body | more, status)
