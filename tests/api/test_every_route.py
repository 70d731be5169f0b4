"""Each route, with each role and with none. Opening one further means changing a list here."""

import re

from aiohttp import web

from tenuto.app import listener
from tenuto.gate import need_of
from tenuto.model.roles import Need, Role
from tests.support.servers import Server

EVERY_ROLE = {role.value for role in Role}
OPERATORS = {"admin", "operator"}

# The first match counts. None is a caller with no key.
ALLOWED = [
    (r"GET (/api)?/health.*|GET /static/.*|GET .*/\.well-known/.*", {*EVERY_ROLE, None}),
    (r"POST /api/token|POST /api/a2a/callback/.*|\w+ /log(in|out)", {*EVERY_ROLE, None}),
    (r"(PUT|DELETE) /api/secrets/.*|\w+ /api/keys.*|\w+ /api/erase", {"admin"}),
    (r"\w+ /api/(secrets|environment|scheduler/admin).*", OPERATORS),
    (r"POST (/api)?/inbox/{id}/answer", {*OPERATORS, "approver"}),
    (r"POST /api/agent/{id}/respond", {*OPERATORS, "approver"}),
    (
        r"GET /api/tasks/poll/.*"
        r"|POST /api/tasks(/update-v2|/{id}/log|/{id}/{ref}/{status}(/sync)?)?"
        r"|(POST|PUT) /api/metadata/(taskdefs|tools)"
        r"|POST /api/agent/(start|compile|events/.*|execution(/.*)?|tasks/.*|{id}/tasks)"
        r"|DELETE /api/agent/{id}/cancel"
        r"|POST /api/a2a/{kind}/.*|POST /mcp",
        {*OPERATORS, "worker"},
    ),
    (
        r"POST /api/(workflow/({name}/correlated|bulk/search)|metadata/workflow/validate)",
        EVERY_ROLE,
    ),
    (r"GET .*", EVERY_ROLE),
    (r".*", OPERATORS),
]


async def test_every_route_admits_just_the_roles_listed_for_it(db, monkeypatch):
    built, build = [], listener.web_application

    def remembered(*arguments, **options):
        built.append(build(*arguments, **options))
        built[0].router.add_get("/api/undeclared", undeclared, allow_head=False)
        return built[0]

    async def undeclared(_):
        return web.Response()

    monkeypatch.setattr(listener, "web_application", remembered)
    async with Server(db, a2a=True, mcp=True) as server:
        callers = {None: {}}
        for role in Role:
            made = await server.app.services.keys.create(role.value, role)
            callers[role.value] = {"Authorization": f"Bearer {made.secret}"}
        found = {}
        for route in built[0].router.routes():
            method = "GET" if route.method in ("*", "HEAD") else route.method
            name = f"{method} {route.resource.canonical}"
            sent = method if route.method == "*" else route.method
            found[name] = await admitted(server, sent, route.resource.canonical, callers)
            assert (None in found[name]) == (need_of(route.handler) is Need.NOTHING), name

    assert found.pop("GET /api/undeclared") == {"admin"}
    assert len(found) > 150
    assert found == {name: allowed(name) for name in found}


def allowed(name):
    return next(callers for pattern, callers in ALLOWED if re.fullmatch(pattern, name))


async def admitted(server, method, template, callers):
    path = re.sub(r"{\w+}", "x", template.replace("{kind}", "agent"))
    url = f"{server.url}{path}?stop=%00"  # which is a 400 past the gate, so that no route acts
    passed = set()
    for caller, headers in callers.items():
        async with server.http.request(method, url, headers=headers) as response:
            assert response.status < 500, (method, path)
            if response.status != (403 if caller else 401):
                passed.add(caller)
    return passed
