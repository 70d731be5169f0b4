"""`tenuto erase`: says what will go, asks, and waits until it has gone."""

import time

from tenuto.cli import client, terminal
from tenuto.model.erasure import ErasureReport, ErasureRequest, PendingErasures
from tenuto.model.errors import InvalidError
from tenuto.model.labels import parse


def erase(server: str, pairs: list[str], usage: bool, dry_run: bool, yes: bool) -> None:
    labels = parse(pairs)

    def send(dry_run: bool) -> ErasureReport:
        request = ErasureRequest(labels, usage, dry_run)
        return client.ask(server, ErasureReport, "POST", "erase", body=request)

    _show(send(dry_run=True), usage)
    if dry_run:
        return
    if not yes and terminal.prompt("This cannot be undone. Type yes to erase: ") != "yes":
        raise InvalidError("Nothing was erased. Type yes, or give --yes")
    report = send(dry_run=False)
    if not report.done:
        terminal.say("Still erasing. The server goes on even if this command is stopped")
        while report.id in client.ask(server, PendingErasures, "GET", "erase").pending:
            time.sleep(1)
    terminal.show("Erased")


def _show(report: ErasureReport, usage: bool) -> None:
    terminal.show(f"Runs: {report.runs} ({report.live_runs} live)")
    terminal.show(f"Conversations: {report.conversations}")
    terminal.show(f"Files: {report.files}")
    terminal.show(f"Schedules: {report.schedules} ({report.firings} firings)")
    terminal.show(f"Usage totals: {'erased too' if usage else 'kept'}")
    for id in report.kept_runs:
        terminal.show(f"Run {id} lacks the labels and is kept, but may hold their text", "yellow")
