"""Reading what a peer says, in either version, into the 0.3 shape.

The version is detected from the reply's shape, since peers mix the two. Missing fields
are tolerated wherever the reply still has a meaning.
"""

from typing import Any

from tenuto.model.a2a import with_json_names
from tenuto.model.codec import Json, as_text, without_nulls
from tenuto.model.errors import UnavailableError

_WRAPPERS = {
    "task": "task",
    "message": "message",
    "statusUpdate": "status-update",
    "artifactUpdate": "artifact-update",
}


def event(result: Any) -> Json:
    """A task, a message, a status update or an artifact update, with its `kind`."""
    kind, body = _unwrapped(with_json_names(_object(result)))
    match kind:
        case "message":
            return _message(body)
        case "task" if body.get("id"):
            return _task(body)
        case "status-update" if body.get("taskId"):
            return body | {"kind": kind, "status": _status(body.get("status"))}
        case "artifact-update" if body.get("taskId"):
            return body | {"kind": kind, "artifact": _artifact(_object(body.get("artifact")))}
    raise UnavailableError("the reply is neither an A2A task nor a message")


def task(result: Any) -> Json:
    found = event(result)
    if found["kind"] != "task":
        raise UnavailableError("the reply is not an A2A task")
    return found


def updated(known: Json | None, news: Json) -> Json:
    """The task after one more event. An artifact's parts grow in place, as there may be many."""
    if news["kind"] == "task":
        return (known or {}) | news
    if known is None:
        if news["kind"] == "message":
            return news
        known = _task({"id": news["taskId"], "contextId": news.get("contextId")})
    if news["kind"] == "message":
        return known | {"status": known["status"] | {"message": news}}
    if news["kind"] == "status-update":
        return known | {"status": news["status"]}
    artifact = news["artifact"]
    artifacts = {each["artifactId"]: each for each in known.get("artifacts", [])}
    if news.get("append") and (begun := artifacts.get(artifact["artifactId"])):
        begun["parts"] += artifact["parts"]
        artifact = artifact | begun
    return known | {"artifacts": [*(artifacts | {artifact["artifactId"]: artifact}).values()]}


def part(given: Json) -> Json:
    extra = without_nulls({"metadata": given.get("metadata")})
    if given.get("text") is not None:
        return {"kind": "text", "text": as_text(given["text"])} | extra
    if given.get("data") is not None:
        data = given["data"]  # 0.3 allows only an object
        return {"kind": "data", "data": data if isinstance(data, dict) else {"value": data}} | extra
    names = {"raw": "bytes", "url": "uri", "filename": "name", "mediaType": "mimeType"}
    file = _object(given.get("file")) or {old: given[n] for n, old in names.items() if n in given}
    return {"kind": "file", "file": file} | extra if file else given


def _unwrapped(result: Json) -> tuple[Any, Json]:
    if "kind" in result:
        return result["kind"], result
    if "status" in result:
        return "task" if "id" in result else "status-update", result
    for key, kind in _WRAPPERS.items():
        if isinstance(result.get(key), dict):
            return kind, result[key]
    if "artifact" in result:
        return "artifact-update", result
    return "message" if "parts" in result else None, result


def _task(given: Json) -> Json:
    return without_nulls(given | {
        "kind": "task",
        "id": as_text(given["id"]),
        "status": _status(given.get("status")),
        "artifacts": [
            _artifact(each, place) for place, each in enumerate(_objects(given.get("artifacts")))
        ] or None,
        "history": [_message(each) for each in _objects(given.get("history"))] or None,
    })  # fmt: skip


def _status(value: Any) -> Json:
    given = _object(value)
    state = as_text(given.get("state") or "unknown").lower().removeprefix("task_state_")
    state = {"unspecified": "unknown", "cancelled": "canceled"}.get(state, state.replace("_", "-"))
    message = _object(given.get("message"))
    return without_nulls(
        given | {"state": state, "message": _message(message) if message else None}
    )


def _message(given: Json) -> Json:
    role = as_text(given.get("role") or "agent").lower().removeprefix("role_")
    return without_nulls(given | {"kind": "message", "role": role, "parts": _parts(given)})


def _artifact(given: Json, place: int = 0) -> Json:
    artifact_id = as_text(given.get("artifactId") or f"artifact-{place}")
    return without_nulls(given | {"artifactId": artifact_id, "parts": _parts(given)})


def _parts(holder: Json) -> list[Json]:
    return [part(each) for each in _objects(holder.get("parts"))]


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
