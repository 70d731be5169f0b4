"""`tenuto usage`: totals as a table, or as CSV."""

import csv
import re
import sys
from typing import TextIO

from tenuto.cli import client, layout, terminal
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError

_COUNTS = ("runs", "modelCalls", "promptTokens", "completionTokens", "totalTokens")
_COSTS = ("cost", "knownCost")
_UNKNOWNS = ("callsWithoutUsage", "callsWithoutPrice")
# Where a formula could begin. Some locales' spreadsheets split a line at semicolons or tabs.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def usage(
    server: str, query: dict[str, str], labels: list[str], as_csv: bool, as_json: bool
) -> None:
    if as_csv and as_json:
        raise InvalidError("Give --csv or --json, not both")
    report = client.ask(server, Json, "GET", "usage", query={**query, "label": labels})
    if as_json:
        terminal.write_json(report)
    elif as_csv:
        write_csv(report, sys.stdout)
    else:
        terminal.say(f"From {report['since']} to {report['until']}, in UTC")
        rows = [_row(group["value"] or "(none)", group) for group in report["groups"]]
        headings = report["groupBy"].upper(), "RUNS", "CALLS", "TOKENS", "COST"
        layout.table(headings, [*rows, _row("Total", report["total"])])


def write_csv(report: Json, to: TextIO) -> None:
    writer = csv.writer(to, lineterminator="\n")
    writer.writerow([_as_text(report["groupBy"]), *_COUNTS, *_COSTS, *_UNKNOWNS])
    for group in report["groups"]:
        costs = ("unknown" if group[key] is None else f"{group[key]:.9f}" for key in _COSTS)
        counts, unknowns = ([group[key] for key in keys] for keys in (_COUNTS, _UNKNOWNS))
        writer.writerow([_as_text(group["value"] or ""), *counts, *costs, *unknowns])


def _as_text(value: str) -> str:
    """An apostrophe keeps a spreadsheet from running what follows it."""
    return _FORMULA.sub(r"\1'", terminal.harmless(value))


def _row(name: str, group: Json) -> list[str]:
    cost = f"${group['knownCost']:.4f}"
    if group["cost"] is None:
        cost = f"unknown, at least {cost}"
    tokens = f"{'at least ' if group['callsWithoutUsage'] else ''}{group['totalTokens']:,}"
    return [name, f"{group['runs']:,}", f"{group['modelCalls']:,}", tokens, cost]
