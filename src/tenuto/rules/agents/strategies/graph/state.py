"""A graph's state: how it begins, how nodes write to it, and the answer that it holds."""

from collections.abc import Callable
from typing import Any

from tenuto.model.codec import Json, as_text
from tenuto.model.errors import InvalidError, located
from tenuto.model.graphs import Graph

# The SDK takes a node's result from the first of these that has a value.
_ANSWER_FIELDS = ("result", "final_email", "output", "answer", "response")
ADDING = ("add", "iadd", "concat", "iconcat")
_ROLES = {"human": "user", "ai": "assistant", "system": "system"}


def first_state(graph: Graph, prompt: str) -> Json:
    if not graph.input_is_messages:
        return {graph.input_key or "request": prompt}
    text = {graph.input_key: prompt} if graph.input_key else {}
    return text | {"messages": [{"role": "user", "content": prompt}]}


def writes_in(graph: Graph, returned: Json, given: Json) -> Json:
    """A worker returns what it was given with the node's writes laid over it, and no reducer."""
    for key, reducer in graph.reducers.items():
        # A counter often gets a write that equals it, which looks the same as no write.
        old = given.get(key)
        if reducer in ADDING and isinstance(old, int | float) and old and returned.get(key) == old:
            raise InvalidError(
                f"the SDK does not say whether the node added {old} to '{key}' or left it alone. "
                "Keep a number in a field without a reducer, or compile with a checkpointer"
            )
    return {key: new for key, new in returned.items() if key not in given or given[key] != new}


def written(graph: Graph, state: Json, writes: Json) -> Json:
    state = dict(state)
    for key, value in writes.items():
        reduce = REDUCERS.get(graph.reducers.get(key, ""))
        with located(f"The state's '{key}'"):
            state[key] = reduce(state.get(key), value) if reduce else value
    return state


def answer_in(state: Json) -> str:
    if answer := next(filter(None, map(state.get, _ANSWER_FIELDS)), None):
        return as_text(answer)
    match state.get("messages"):
        case [*_, {"role": "assistant", "content": content}]:
            return as_text(content)
    return as_text(state)


def _add(old: Any, new: Any) -> Any:
    try:
        return new if old is None else old + new
    except TypeError:
        raise InvalidError(f"cannot add {type(new).__name__} to {type(old).__name__}") from None


def _or(old: Any, new: Any) -> Any:
    try:
        return new if old is None else old | new
    except TypeError:
        raise InvalidError(f"cannot merge {type(new).__name__} into {type(old).__name__}") from None


def _add_messages(old: Any, new: Any) -> list[Json]:
    """A message replaces the one with its id. A node may also return the whole list, extended."""
    earlier, added = _messages(old), _messages(new)
    if added[: len(earlier)] == earlier:
        return added
    by_id = {
        as_text(message["id"]) if message.get("id") else index: message
        for index, message in enumerate(earlier + added)
    }
    return list(by_id.values())


def _messages(value: Any) -> list[Json]:
    return [_message(each) for each in (value if isinstance(value, list) else [value]) if each]


def _message(value: Any) -> Json:
    """Each gets a `role`, without which the SDK would hand it to the model as the user's."""
    match value:
        case {"role": _}:
            return dict(value)
        case {"type": str(kind)}:
            return {**value, "role": _ROLES.get(kind, kind)}
        case dict():  # the SDK's stand-in for a model's reply
            return {**value, "role": "assistant"}
        case [str(role), content]:
            return {"role": _ROLES.get(role, role), "content": content}
    return {"role": "user", "content": value}


# By the name of the Python function.
REDUCERS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(ADDING, _add),
    "or_": _or,
    "ior": _or,
    "add_messages": _add_messages,
    "_add_messages": _add_messages,
}
