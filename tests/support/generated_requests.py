"""Requests that schemathesis makes from an OpenAPI document, and ways to take them further."""

from contextlib import suppress
from unittest import SkipTest

import msgspec
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from yarl import URL

from tenuto.model.agents import AgentConfig
from tenuto.model.definitions import TaskDef, WorkflowDef

EDGE_TEXTS = ["a\0", "a\r\nb", "'\"%_\\", "²", "${", "9" * 30, "🙂" * 300, "http://[", "a/b"]
EDGE_NUMBERS = [-1, 0, 2**31 - 1, 2**31, 2**62 - 1, 2**63, 10**400, 1e308]
WAITS = ("timeout", "timeoutMillis", "waitForSeconds")  # cut short in every request


def operations_of(document):
    import schemathesis  # slow to import

    _spell_out_definitions(document)
    return [found.ok() for found in schemathesis.openapi.from_dict(document).get_all_operations()]


def _spell_out_definitions(document):
    """Routes take a definition as any object, and no object made at random would be one."""
    (agent, workflow, task_def), parts = msgspec.json.schema_components(
        [AgentConfig, WorkflowDef, TaskDef], ref_template="#/components/schemas/{name}"
    )
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        for name, shape in (("agentConfig", agent), ("workflowDef", workflow)):
            if name in schema.get("properties", {}):
                schema["properties"][name] = shape
    schemas |= parts
    for method, name, shape in (("post", "workflow", workflow), ("put", "taskdefs", task_def)):
        body = document["paths"][f"/api/metadata/{name}"][method]["requestBody"]
        body["content"]["application/json"]["schema"] = shape


def cases_of(operation, count, seed_number):
    """Some that fit the operation's schema, and some that break it."""
    from schemathesis import GenerationMode

    cases = []

    def collect(mode):
        @seed(f"{seed_number} {operation.label}")
        @settings(
            max_examples=count,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(mode))
        def keep(case):
            cases.append(case)

        keep()

    collect(GenerationMode.POSITIVE)
    if operation.body or operation.query:  # any text is a fit for a path
        with suppress(Unsatisfiable, SkipTest):
            collect(GenerationMode.NEGATIVE)
    return cases


def grafted(sound, generated, random):
    """A sound value with one generated part, so that no earlier check stands in that part's way."""
    match sound, generated:
        case dict(), dict() if generated:
            key = random.choice(sorted(generated))
            return sound | {key: grafted(sound.get(key), generated[key], random)}
        case dict(), dict():
            return sound
        case [first, *rest], [_, *_]:
            return [grafted(first, random.choice(generated), random), *rest]
    return generated


def parts_of(case):
    parts = {"path_parameters": case.path_parameters, "query": case.query, "body": case.body}
    return {name: part for name, part in parts.items() if isinstance(part, dict | list) and part}


def with_an_edge(value, random):
    """A copy in which one text or number is of a kind that databases and clocks take badly."""
    match value:
        case dict() if value:
            key = random.choice(sorted(value))
            return value | {key: with_an_edge(value[key], random)}
        case [first, *rest]:
            return [with_an_edge(first, random), *rest]
        case str():
            return random.choice(EDGE_TEXTS)
        case int() | float():
            return random.choice(EDGE_NUMBERS)
    return value


async def status_of(server, case, parts):
    """Only the head of the reply is read, since a stream has no end."""
    import requests

    for name, part in parts.items():
        setattr(case, name, part)
    case.query = case.query | {each.name: 1 for each in case.operation.query if each.name in WAITS}
    request = requests.Request(**case.as_transport_kwargs(base_url=server.url)).prepare()
    url = URL(request.url, encoded=True)
    async with server.http.request(request.method, url, data=request.body) as response:
        return response.status
