"""Format 2's JSON for executions, tasks and pauses, made from format 1's.

This works on plain dicts and knows no record type or rule, so later changes cannot alter it.
"""

from collections import defaultdict
from collections.abc import Generator
from itertools import accumulate
from typing import Any

from msgspec.json import decode, encode

from tenuto.model import default_temperature
from tenuto.store.migrations.format_2_agents import Body, agent_state, renamed, step_of

_BATCH_RUNS = 500
_BATCH_BYTES = 4_000_000  # a larger run is a batch of its own

_SIZES = """
    SELECT number, length(body)
        + coalesce((SELECT sum(length(body)) FROM tasks WHERE execution = number), 0)
    FROM executions WHERE number > $1 ORDER BY number LIMIT $2"""
_RUNS = "SELECT number, body FROM executions WHERE number > $1 AND number <= $2"
_TASKS = (
    "SELECT execution, body FROM tasks WHERE execution > $1 AND execution <= $2 ORDER BY 1, seq"
)
_PAUSES = "SELECT execution, body FROM pauses WHERE execution > $1 AND execution <= $2"
_DEFINITION = "SELECT body FROM definitions WHERE hash = $1"
_INPUT_AND_LAST_MESSAGE = """
    SELECT body, (SELECT body FROM messages WHERE execution = $1 ORDER BY position DESC LIMIT 1)
    FROM inputs WHERE execution = $1"""
# With a new revision, a node of the old release that is still up cannot commit over a run.
_PUT_RUN = "UPDATE executions SET body = $1, revision = revision + 1 WHERE number = $2"
_PUT_TASK = "UPDATE tasks SET body = $1 WHERE execution = $2 AND seq = $3"
_PUT_PAUSE = "UPDATE pauses SET body = $1 WHERE execution = $2 AND task = $3"

_RUN_FIELDS = {
    "recollection": "session_history",
    "ledger": "budget_usage",
    "inbox": "posted",
    "sleepers": "waiters",
}
_TASK_FIELDS = {
    "doer": "executor",
    "duty": "step",
    "overtaken": "interrupted",
    "overruled": "replaced",
    "cut": "compaction",
}
_MODEL_CALL = "LLM_CHAT_COMPLETE"


def rewrite() -> Generator[tuple[str, Any], Any, None]:
    after = 0
    while sizes := (yield _SIZES, (after, _BATCH_RUNS)):
        fitting = sum(total <= _BATCH_BYTES for total in accumulate(size for _, size in sizes))
        last = sizes[max(fitting, 1) - 1][0]
        yield from _rewrite_batch(after, last)
        after = last


def _rewrite_batch(after: int, last: int) -> Generator[tuple[str, Any], Any, None]:
    runs = {number: decode(body) for number, body in (yield _RUNS, (after, last))}
    tasks = _by_run((yield _TASKS, (after, last)))
    pauses = _by_run((yield _PAUSES, (after, last)))
    definition, config = "", {}
    for number, run in runs.items():
        renamed(run, _RUN_FIELDS)
        by_seq = {task["seq"]: renamed(task, _TASK_FIELDS) for task in tasks[number]}
        for pause in pauses[number]:
            pause["request"] = _take_request(pause, by_seq[pause["task"]], run)
        if "agent" not in run:
            continue
        if run["definition"] != definition:
            definition = run["definition"]
            [(body,)] = yield _DEFINITION, (definition,)
            config = decode(body)
        given = message = None
        if run.get("status") != "COMPLETED":  # any other may go on, or be retried
            [(given, message)] = yield _INPUT_AND_LAST_MESSAGE, (number,)
        plan = decode(given or b"{}").get("static_plan")
        approvals = {
            p["task"]: p["request"]["calls"] for p in pauses[number] if "calls" in p["request"]
        }
        for task in tasks[number]:
            task["step"] = _step(task, approvals)
            _add_model(task, config, plan)
        if run["agent"].get("parent_paused"):
            run["parent_paused"] = True
        run["agent"] = agent_state(run, config, by_seq, approvals, message and decode(message))
    yield _PUT_RUN, [(encode(run), number) for number, run in runs.items()]
    yield _PUT_TASK, [(encode(task), n, task["seq"]) for n in runs for task in tasks[n]]
    yield _PUT_PAUSE, [(encode(pause), n, pause["task"]) for n in runs for pause in pauses[n]]


def _by_run(rows: list[tuple[int, bytes]]) -> dict[int, list[Body]]:
    bodies = defaultdict(list)
    for number, body in rows:
        bodies[number].append(decode(body))
    return bodies


def _take_request(pause: Body, task: Body, run: Body) -> Body:
    """Format 1 told a pause's kind by which fields it had. They are removed."""
    kind, schema = pause.pop("kind", ""), pause.pop("schema", None)
    if calls := pause.pop("calls", None):
        return {"type": "approval", "calls": calls}
    if members := pause.pop("choices", None):
        return {"type": "choice", "members": members}
    if pause.pop("review", False):
        return {"type": "review"}
    if kind == "budget":
        return {"type": kind, "limits": [key for key in schema["properties"] if key != "approved"]}
    if task["type"] == "PULL_WORKFLOW_MESSAGES":
        return {"type": "message"}
    return {"type": kind or ("question" if "agent" in run else "task")}


def _step(task: Body, approvals: dict[int, list[Body]]) -> str:
    if duty := task.get("step"):
        return step_of(duty)
    if task["type"] == _MODEL_CALL:
        return "model"
    if task["seq"] in approvals:
        return "approval"
    return "declined" if task["ref"].startswith("not_run_") else "tools"


def _add_model(task: Body, config: Body, plan: object) -> None:
    """A call that was made keeps its default temperature. One that may yet be made has none."""
    if task["step"] == "passthrough" and task["executor"] != "rules":
        task["model"] = config.get("model") or f"passthrough/{config['name']}"
    if task["type"] != _MODEL_CALL:
        return
    given = task.setdefault("input", {})
    has_reply = task.get("status") == "COMPLETED" and not task.get("failed_run")
    is_over = has_reply or task.get("retried")
    if task["step"] == "model":  # its settings were not stored, but read from the config
        task["model"] = config["model"]
        if is_over and default_temperature.applied_to_turns(config):
            given["temperature"] = 0
    else:
        task["model"] = f"{given['llmProvider']}/{given['model']}"
        if not is_over and default_temperature.is_in(given, task["ref"], config, plan):
            del given["temperature"]
