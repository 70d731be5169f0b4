"""`tenuto runs`, `show`, `cancel` and `retry`: a server's runs."""

from datetime import datetime

from tenuto.cli import client, layout, terminal, why
from tenuto.cli.following import follow, read_run
from tenuto.model.causes import Explanation
from tenuto.model.codec import Json, as_text, iso_time
from tenuto.model.errors import InvalidError
from tenuto.model.labels import as_pairs, parse
from tenuto.model.workflows import LIVE, WorkflowStatus


def runs(
    server: str,
    statuses: list[str],
    name: str | None,
    children: bool,
    limit: int,
    as_json: bool,
    label: list[str],
) -> None:
    query = _query(statuses, name)
    asked: dict[str, str | int | list[str]] = {"query": query, "size": limit}
    asked["label"] = as_pairs(parse(label))
    if not children:
        asked["topLevelOnly"] = "true"
    page = client.ask(server, Json, "GET", "workflow", "search", query=asked)
    found = page["results"]
    if as_json:
        terminal.write_json(found)
    elif found:
        headings = "ID", "NAME", "KIND", "STATUS", "STARTED", "TOOK", "NOTE"
        layout.table(headings, [_run_row(run) for run in found])
    else:
        terminal.say(
            "No run matches" if query or label else "No runs yet. Make one with `tenuto start`"
        )
    if page["totalHits"] > len(found):
        terminal.say(f"These are {len(found)} of {page['totalHits']}. For more, raise --limit")


def show(server: str, id: str, to_the_end: bool, as_json: bool) -> bool:
    """False if the run was followed and did not complete."""
    run_id = client.run_id(server, id)
    run = follow(server, run_id) if to_the_end else read_run(server, run_id)
    if as_json:
        terminal.write_json(run)
    else:
        _describe(server, run)
    return not to_the_end or run["status"] == WorkflowStatus.COMPLETED


def cancel(server: str, id: str, reason: str, as_json: bool) -> None:
    run_id = client.run_id(server, id)
    client.tell(server, "DELETE", "workflow", run_id, query={"reason": reason})
    _report(server, run_id, as_json)


def retry(server: str, id: str, as_json: bool) -> None:
    run_id = client.run_id(server, id)
    client.tell(server, "POST", "workflow", run_id, "retry")
    _report(server, run_id, as_json)


def _report(server: str, run_id: str, as_json: bool) -> None:
    standing = client.ask(server, Json, "GET", "workflow", run_id, "status")
    if as_json:
        terminal.write_json(standing)
    else:
        terminal.show(f"{run_id} is {standing['status']}", layout.COLOURS.get(standing["status"]))


def _query(statuses: list[str], name: str | None) -> str:
    wanted = [status.upper() for listed in statuses for status in listed.split(",")]
    if wrong := [status for status in wanted if status not in WorkflowStatus.__members__]:
        raise InvalidError(f"--status takes {', '.join(WorkflowStatus)}, not '{wrong[0]}'")
    clauses = [f"status IN ({','.join(wanted)})"] if wanted else []
    if name is not None:
        quote = "'" if '"' in name else '"'
        if quote in name:
            raise InvalidError("--name cannot hold both kinds of quote. Put * in place of one")
        clauses.append(f"workflowType = {quote}{name}{quote}")
    return " AND ".join(clauses)


def _run_row(run: Json) -> list[str]:
    started = datetime.fromisoformat(run["startTime"]).timestamp() * 1000
    took = layout.duration(run["executionTime"]) if "endTime" in run else "-"
    named = [client.short(run["workflowId"]), run["workflowType"], run["classifier"], run["status"]]
    return [*named, f"{layout.elapsed(started)} ago", took, run.get("reasonForIncompletion", "")]


def _describe(server: str, run: Json) -> None:
    run_id, status = run["workflowId"], run["status"]
    terminal.show(f"{run['workflowName']} {run_id} is {status}", layout.COLOURS.get(status))
    facts = {
        "Reason": run.get("reasonForIncompletion"),
        "Started": iso_time(run["startTime"]),
        "So far" if status in LIVE else "Took": layout.elapsed(run["startTime"], run["endTime"]),
        "Parent": run.get("parentWorkflowId"),
        "Spent": _spent(client.ask(server, Json, "GET", "workflow", run_id, "usage")),
        "Input": run["input"],
        "Output": run["output"],
    }
    for label, value in facts.items():
        if value:
            terminal.show(f"{label:<9}{as_text(value)}")
    if run["tasks"]:
        terminal.show("")
        layout.table(("TASK", "TYPE", "STATUS", "TOOK", "NOTE"), [*map(_task_row, run["tasks"])])
    if status in LIVE:
        why.show_causes(client.ask(server, Explanation, "GET", "workflow", run_id, "why"))


def _spent(usage: Json) -> str:
    if unknown := usage["callsWithoutUsage"]:
        calls = f"{unknown} of {usage['modelCalls']} model calls"
        return f"usage not known for {calls}; an estimated {_amount(usage['estimate'])}"
    return _amount(usage)


def _amount(usage: Json) -> str:
    if not usage["totalTokens"]:
        return ""
    cost = "cost unknown" if usage["cost"] is None else f"${usage['cost']:.4f}"
    return f"{usage['totalTokens']:,} tokens, {cost}"


def _task_row(task: Json) -> list[str]:
    took = (
        layout.elapsed(task["startTime"], task.get("endTime", 0)) if task.get("startTime") else "-"
    )
    below = f"run {client.short(task['subWorkflowId'])}" if task.get("subWorkflowId") else ""
    note = ": ".join(filter(None, [below, task.get("reasonForIncompletion")]))
    return [task["referenceTaskName"], task["taskType"], task["status"], took, note]
