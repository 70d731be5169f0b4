"""`tenuto why`: what blocks a run, and what to do about it."""

import msgspec

from tenuto.cli import client, terminal
from tenuto.model.causes import Cause, Explanation
from tenuto.model.codec import iso_time


def why(server: str, id: str, as_json: bool) -> None:
    execution_id = client.run_id(server, id)
    explanation = client.ask(server, Explanation, "GET", "workflow", execution_id, "why")
    if as_json:
        terminal.write_json(msgspec.to_builtins(explanation))
        return
    terminal.show(f"{explanation.name} {explanation.execution_id} is {explanation.status}")
    show_causes(explanation)


def show_causes(explanation: Explanation) -> None:
    for cause in explanation.causes:
        _show(cause)
    if explanation.omitted:
        terminal.show("")
        terminal.show(f"And {explanation.omitted} more")


def _show(cause: Cause) -> None:
    path = " > ".join(f"{hop.name}: {hop.task_ref}".removesuffix(": ") for hop in cause.path)
    terminal.show("")
    terminal.show(f"{path} (since {iso_time(cause.since)})" if cause.since else path, "cyan")
    terminal.show(f"  {cause.message}")
    if cause.times_out:
        terminal.show(f"  It times out at {iso_time(cause.times_out)}")
    terminal.show(f"  {cause.advice}", "yellow")
