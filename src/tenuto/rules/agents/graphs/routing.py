"""Where a router's answer leads."""

import ast

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError
from tenuto.model.graphs import END, Router
from tenuto.model.records import Visit
from tenuto.model.wire import convert

_JSON_KEYS = {"True": "true", "False": "false", "None": "null"}
_LONGEST_LIST_CHARS = 10_000


def visits_chosen(router: Router, answer: Json) -> list[Visit]:
    if answer.get("dynamic_tasks") is not None:
        return _sent(router, answer)
    if "decision" not in answer:
        raise InvalidError("it has no `decision`. The Python SDK gives none inside a subgraph")
    decisions = _decisions(router, as_text(answer["decision"]))
    return [Visit(_target(router, decision)) for decision in decisions]


def _sent(router: Router, answer: Json) -> list[Visit]:
    sent = convert(answer["dynamic_tasks"], list[Visit])
    for visit in sent:
        if visit.node == END or visit.node not in router.targets.values():
            raise InvalidError(f"it sent to '{visit.node}', which is no node among its targets")
    return sent


def _decisions(router: Router, said: str) -> list[str]:
    """The SDK sends `str()` of what the function returned, which may be a list of decisions."""
    if said in router.targets or len(said) > _LONGEST_LIST_CHARS:
        return [said]
    try:
        value = ast.literal_eval(said)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return [said]
    return [str(each) for each in value] if isinstance(value, list | tuple) else [said]


def _target(router: Router, decision: str) -> str:
    target = router.targets.get(decision) or router.targets.get(_JSON_KEYS.get(decision, decision))
    if target is None:
        raise InvalidError(f"it chose '{decision[:100]}', not one of: {', '.join(router.targets)}")
    return target
