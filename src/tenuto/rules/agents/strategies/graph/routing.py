"""Where a router's answer leads."""

import ast
import json
from contextlib import suppress

from tenuto.model.codec import Json, as_text, parse
from tenuto.model.errors import InvalidError
from tenuto.model.graphs import END, Router
from tenuto.model.records import NodeRun
from tenuto.model.wire import convert

_JSON_KEYS = {"True": "true", "False": "false", "None": "null"}
_MOST_PARSED_CHARS = 65_536


def routed_nodes(router: Router, answer: Json) -> list[NodeRun]:
    if answer.get("dynamic_tasks") is not None:
        choices = answer["dynamic_tasks"]
    elif "decision" in answer:
        choices = _choices_in(router, as_text(answer["decision"]))
    else:
        raise InvalidError("it has no `decision`. The Python SDK gives none inside a subgraph")
    return [
        NodeRun(_target(router, choice)) if isinstance(choice, str) else _sent(router, choice)
        for choice in convert(choices, list[str | Json])
    ]


def _choices_in(router: Router, said: str) -> list[str | Json]:
    """The SDK sends `str()` of what the function returned, which may be a list.

    It does so even for `Send`, if that is in a comprehension. The text is parsed, and never run.
    """
    if said not in router.targets and len(said) <= _MOST_PARSED_CHARS:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.parse(said, mode="eval").body
            items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
            return [_choice(item) for item in items]
    return [said]


def _choice(item: ast.expr) -> str | Json:
    match item:
        case ast.Call(func=ast.Name(id="Send"), keywords=keywords):
            given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
            # Through JSON, so that the input is the same before it is stored as after.
            return {"node": given.get("node"), "input": parse(json.dumps(given.get("arg")))}
    return str(ast.literal_eval(item))


def _sent(router: Router, send: Json) -> NodeRun:
    node_run = convert(send, NodeRun)
    if node_run.node == END or node_run.node not in router.targets.values():
        raise InvalidError(f"it sent to '{node_run.node}', which is no node among its targets")
    return node_run


def _target(router: Router, decision: str) -> str:
    target = router.targets.get(decision) or router.targets.get(_JSON_KEYS.get(decision, decision))
    if target is None:
        raise InvalidError(f"it chose '{decision[:100]}', not one of: {', '.join(router.targets)}")
    return target
