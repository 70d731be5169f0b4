"""Following a server's run to its end, with its progress on stderr."""

import time
from collections.abc import Callable

import uvloop

from tenuto.cli import inbox, layout
from tenuto.cli.client import ask
from tenuto.cli.terminal import say
from tenuto.cli.transcript import Transcript
from tenuto.model.codec import Json
from tenuto.model.errors import ConflictError, NotFoundError, UnavailableError
from tenuto.model.workflows import LIVE

_POLL_SECONDS = 0.5


def follow(server: str, run_id: str, *, interview: bool = False) -> Json:
    """The run, once it has ended. With `interview`, the user is asked to answer its pauses."""
    follower = _Follower(server, run_id, interview)
    try:
        name = ask(server, Json, "GET", "agent", run_id, "status")["agentName"]
    except NotFoundError:  # so it is a workflow
        return _until(follower.poll)
    transcript = Transcript(server, run_id, name)
    return _until(lambda: follower.listen(transcript))


def read_run(server: str, run_id: str) -> Json:
    return ask(server, Json, "GET", "workflow", run_id)


def _until(ended: Callable[[], Json | None]) -> Json:
    """Keeps trying while the server is down, since a run survives a restart."""
    unreachable = False
    while True:
        try:
            if run := ended():
                return run
            unreachable = False
        except UnavailableError as error:
            if not unreachable:
                say(f"Waiting for the server; Ctrl-C gives up. {error}", "yellow")
            unreachable = True
            time.sleep(_POLL_SECONDS)


class _Follower:
    def __init__(self, server: str, run_id: str, interview: bool) -> None:
        self._server, self._id, self._interview = server, run_id, interview
        self._statuses: dict[str, str] = {}  # by task
        self._pauses_shown: set[str] = set()

    def listen(self, transcript: Transcript) -> Json | None:
        self._handle_pauses()
        return read_run(self._server, self._id) if uvloop.run(transcript.listen()) else None

    def poll(self) -> Json | None:
        run = read_run(self._server, self._id)
        for task in run["tasks"]:
            status = task["status"]
            if self._statuses.get(task["taskId"]) != status:
                self._statuses[task["taskId"]] = status
                line = f"{task['referenceTaskName']} ({task['taskType']}) {status}"
                reason = task.get("reasonForIncompletion")
                say(f"{line}: {reason}" if reason else line, layout.COLOURS.get(status))
        if run["status"] not in LIVE:
            return run
        self._handle_pauses()
        time.sleep(_POLL_SECONDS)
        return None

    def _handle_pauses(self) -> None:
        for pause in inbox.open_pauses(self._server, self._id):
            if self._interview:
                try:
                    inbox.interview(self._server, pause)
                except ConflictError as error:  # settled elsewhere meanwhile
                    say(str(error), "yellow")
            elif pause["id"] not in self._pauses_shown:
                self._pauses_shown.add(pause["id"])
                inbox.present(pause)
                say(f"  To answer: {inbox.command_for(pause)}")
