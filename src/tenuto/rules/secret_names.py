"""The secrets that a definition names, with all the definitions inside it."""

import re
from collections.abc import Iterator

IN_HEADER = re.compile(r"\$\{([\w.-]+)\}")

# The inputs that say where a built-in task sends its request, and with it its secrets.
ADDRESS_INPUTS = frozenset({"http_request", "uri", "mcpServer", "specUrl", "agentUrl"})

# In a workflow `${NAME}` is an expression, so an agent's header has it as `$${NAME}`.
_IN_ESCAPED_HEADER = re.compile(rf"\${IN_HEADER.pattern}")
# A name that is quoted or computed is taken with all that follows, so it matches no grant.
_IN_EXPRESSION = re.compile(r"workflow\.secrets\.([\w-]+(?=[.\[}])|[^}]*)")


def named_by_agent(config: object) -> set[str]:
    return set(_named(config, IN_HEADER))


def named_by_workflow(source: object) -> set[str]:
    """Also for a part of a workflow, or a task definition."""
    texts = (value for _, value in members(source) if isinstance(value, str))
    in_expressions = {name for text in texts for name in _IN_EXPRESSION.findall(text)}
    return in_expressions.union(_named(source, _IN_ESCAPED_HEADER))


def members(value: object) -> Iterator[tuple[str | int, object]]:
    """Each value at any depth, with its key or index."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield key, item
            yield from members(item)


def _named(source: object, in_header: re.Pattern[str]) -> Iterator[str]:
    for member in members(source):
        match member:
            case "headers", dict(headers):
                for value in headers.values():
                    yield from in_header.findall(value) if isinstance(value, str) else ()
            case "credentials" | "runtimeMetadata", list(names):
                yield from (name for name in names if isinstance(name, str))
            case "apiKeySecret", str(name) if name:
                yield name
