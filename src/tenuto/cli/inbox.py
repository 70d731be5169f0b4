"""`tenuto inbox` and `tenuto answer`: what waits for a person, and that person's answer."""

import sys
from contextlib import suppress

from tenuto.cli import client, inputs, layout, terminal
from tenuto.cli.client import ask
from tenuto.model.codec import Json, as_text, iso_time, parse, whole_characters
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError, located
from tenuto.model.labels import as_pairs
from tenuto.model.labels import parse as parse_labels
from tenuto.model.pause_wording import if_unanswered, spelled_out
from tenuto.model.tasks import HUMAN

_NOT_FOR_APPROVAL = ("question", "choice", "message")


def inbox(server: str, run: str | None, limit: int, as_json: bool, label: list[str]) -> None:
    query: dict[str, str | int | list[str]] = {
        "size": limit,
        "label": as_pairs(parse_labels(label)),
    }
    if run is not None:
        query["executionId"] = client.run_id(server, run)
    page = ask(server, Json, "GET", "inbox", query=query)
    pauses = page["pauses"]
    if as_json:
        terminal.write_json(pauses)
    elif pauses:
        layout.table(("ID", "RUN", "NAME", "KIND", "WAITING", "FOR"), [_row(p) for p in pauses])
        terminal.say("Read one in full and answer it: tenuto answer ID")
    else:
        terminal.say("Nothing waits for a person")
    if page["totalHits"] > len(pauses):
        terminal.say(f"These are {len(pauses)} of {page['totalHits']}. For more, raise --limit")


def open_pauses(server: str, run_id: str) -> list[Json]:
    """With those of the runs below it."""
    pauses: list[Json] = ask(server, Json, "GET", "inbox", query={"executionId": run_id})["pauses"]
    return pauses


def answer(
    server: str, id: str, text: str | None, approved: bool | None, reason: str, verdicts: str | None
) -> Json:
    """The pause, once answered. With no answer given, the person at the terminal is asked."""
    pause = _find(server, id)
    by_run = not pause["id"].startswith(id.lower())
    may_approve = approved or (text is not None and pause["kind"] in ("approval", "review"))
    if by_run and may_approve and pause["kind"] not in _NOT_FOR_APPROVAL:
        _refuse_if_moved_on(server, client.run_id(server, id), pause)
    if "answeredBy" in pause:
        terminal.say(f"{pause['answeredBy']} has answered this already", "yellow")
    if text is not None:
        return _send(server, pause, _response(pause, text))
    if approved is not None:
        return _send(server, pause, _decision(pause, approved, reason))
    if verdicts is not None:
        with located("--verdicts"):
            return _send(server, pause, {"verdicts": parse(verdicts)})
    if "closedAt" in pause:
        raise ConflictError(f"Pause {pause['id']} is already settled")
    if sys.stdin.isatty():
        return interview(server, pause)
    present(pause)
    raise InvalidError(f"There is no terminal to ask at. Use: {command_for(pause)}")


def interview(server: str, pause: Json) -> Json:
    """Ask until the server takes the answer."""
    terminal.discard_typed_ahead()
    present(pause)
    while True:
        if "calls" in pause:
            body: Json = {"verdicts": {call["id"]: _judge(_call(call)) for call in pause["calls"]}}
        elif pause["kind"] == "review":
            body = {"response": _judge("this text")}
        else:
            body = _response(pause, _typed("> "))
        try:
            return _send(server, pause, body)
        except InvalidError as error:
            terminal.say(str(error), "red")


def present(pause: Json) -> None:
    """Nothing is cut short, since a person will decide on it."""
    if "calls" in pause:
        terminal.say(f"{pause['name']} needs approval for:", "yellow")
        for call in pause["calls"]:
            terminal.say(f"  {call['id']}: {_call(call)}")
    else:
        terminal.say(f"{pause['name']} asks: {spelled_out(pause['question'])}", "yellow")
        for key, value in pause["details"].items():
            if key not in ("question", "responseSchema"):
                terminal.say(spelled_out(f"  {key}: {as_text(value)}"))
        if _has_form(pause) and pause["kind"] != "review":
            terminal.say(f"  The answer must fit {as_text(pause['responseSchema'])}")
    if "deadline" in pause:
        due = iso_time(pause["deadline"])
        terminal.say(f"  If nobody answers by {due}, {spelled_out(if_unanswered(pause))}", "yellow")


def command_for(pause: Json) -> str:
    how = "--approve (or --reject)" if pause["kind"] in ("approval", "review") else "TEXT"
    return f"tenuto answer {client.short(pause['id'])} {how}"


def _find(server: str, typed: str) -> Json:
    """A run's id is accepted too, if the run has just one pause."""
    found = client.starting_with(server, typed)
    id = client.only(typed, found["pauses"] + found["runs"], "pause or run", "tenuto inbox")
    if found["pauses"]:
        return ask(server, Json, "GET", "inbox", id)
    pauses = open_pauses(server, id)
    # A workflow that asks on its agent's behalf passes the answer on itself.
    pauses = [each for each in pauses if each["executionId"] == id] or pauses
    if len(pauses) != 1:
        see = f"tenuto {'inbox' if pauses else 'show'} {typed}"
        raise ConflictError(f"Run {typed} has {len(pauses) or 'no'} open pauses. See `{see}`")
    return pauses[0]


def _refuse_if_moved_on(server: str, run_id: str, pause: Json) -> None:
    """Stops a repeated or late command from approving the run's next pause unseen."""
    if _has_had_an_answer(server, run_id):
        present(pause)
        raise ConflictError(f"The run has had an answer, and now asks this: {command_for(pause)}")


def _has_had_an_answer(server: str, run_id: str) -> bool:
    try:
        tasks = ask(server, Json, "GET", "workflow", run_id)["tasks"]
    except NotFoundError:  # a child that has yet to start, or was removed
        return False
    if any(task["taskType"] == HUMAN and task["status"] == "COMPLETED" for task in tasks):
        return True
    children = {task["subWorkflowId"] for task in tasks if task.get("subWorkflowId")}
    return any(_has_had_an_answer(server, child) for child in children)


def _send(server: str, pause: Json, body: Json) -> Json:
    return ask(server, Json, "POST", "inbox", pause["id"], "answer", body=body)


def _decision(pause: Json, approved: bool, reason: str) -> Json:
    verdict = _verdict(approved, reason)
    if "calls" in pause:
        return {"verdicts": {call["id"]: verdict for call in pause["calls"]}}
    if pause["kind"] in _NOT_FOR_APPROVAL:
        raise InvalidError(f"This {pause['kind']} is not for approval. Use: {command_for(pause)}")
    return {"response": verdict}


def _response(pause: Json, text: str) -> Json:
    text = whole_characters(text)
    if pause["kind"] == "task" and not _has_form(pause):
        return {"response": inputs.human_output(text)}
    wanted = pause["responseSchema"].get("type")
    with suppress(InvalidError):
        value = parse(text)
        takes_words = wanted is None or "string" in wanted
        if wanted != "string" and (isinstance(value, dict) or not takes_words):
            return {"response": value}
    if "calls" in pause:
        raise InvalidError(f"These calls need a decision. Use: {command_for(pause)}")
    return {"response": {"selected": text} if pause["kind"] == "choice" else text}


def _has_form(pause: Json) -> bool:
    schema = pause["responseSchema"]
    return bool(schema) and schema.get("type") != ["string", "object"]


def _judge(subject: str) -> Json:
    while (typed := _typed(f"Approve {subject}? [y/n] ").lower()) not in ("y", "yes", "n", "no"):
        pass
    if typed.startswith("y"):
        return _verdict(True, "")
    return _verdict(False, _typed("Why not? (Enter to skip) ", required=False))


def _verdict(approved: bool, reason: str) -> Json:
    return {"approved": approved} | ({"reason": whole_characters(reason)} if reason else {})


def _typed(prompt: str, required: bool = True) -> str:
    while (line := terminal.prompt(prompt)) is not None:
        if line or not required:
            return line
    raise InvalidError("No answer was given. It still waits in `tenuto inbox`")


def _row(pause: Json) -> list[str]:
    wanted = ", ".join(map(_call, pause["calls"])) if "calls" in pause else pause["question"]
    ids = client.short(pause["id"]), client.short(pause["executionId"])
    return [*ids, pause["name"], pause["kind"], layout.elapsed(pause["openedAt"]), wanted]


def _call(call: Json) -> str:
    return spelled_out(f"{call['name']}({as_text(call['args'])})")
