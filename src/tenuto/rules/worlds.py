"""The recorded world that a run and its children lived in, read off their recording."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from tenuto.model.codec import Json, parse
from tenuto.model.errors import InvalidError
from tenuto.model.recordings import RecordedRun, RecordedTask
from tenuto.model.records import Kind
from tenuto.model.tasks import HUMAN, LLM_CHAT_COMPLETE, SUB_WORKFLOW, TaskStatus
from tenuto.model.worlds import RecordedCall, World
from tenuto.rules.agents import APPROVAL_NAME, CHILD_ARGUMENTS, without_session

_CALL = re.compile(r"call_\d+_\d+")
_MODEL_TURN = re.compile(r".*_llm__(\d+)")
_ADDED = ("_agent_state", "_allowed_commands")


def world_from(runs: Sequence[RecordedRun], arguments: Mapping[str, Json] | None = None) -> World:
    """`runs` are a recording's, the root first. A child agent is left to run in the world.

    A recording has the request that a tool was sent. The model's arguments are read off its reply,
    unless `arguments` has them under the task's id.
    """
    by_id = {run.id: run for run in runs}
    world, found = World(past=runs[0].past), [("", runs[0])]
    for path, run in found:  # which grows on the way
        world.seeds[path] = run.id
        asked = dict(_asked(run))
        last = {task.ref: task for task in run.tasks}
        for task in run.tasks:
            child = _child_of(task, run, by_id, runs)
            if child and child.kind is Kind.AGENT:
                found += [(f"{path}/{task.ref}", child)] if last[task.ref] is task else []
            elif call := _call(task, (arguments or {}).get(task.id, asked.get(task.ref))):
                call.path = path
                world.calls.append(call)
    return world


def _child_of(
    task: RecordedTask,
    parent: RecordedRun,
    by_id: Mapping[str, RecordedRun],
    runs: Sequence[RecordedRun],
) -> RecordedRun | None:
    if task.type != SUB_WORKFLOW:
        return None
    named = task.answer.output.get("subWorkflowId") if task.answer else None
    if named:
        return by_id.get(named)
    # It has not ended, so its output does not name its child.
    name = task.request["input"].get("subWorkflowName") if task.request else None
    own = (run for run in reversed(runs) if (run.parent_id, run.name) == (parent.id, name))
    return next(own, None)


def _asked(run: RecordedRun) -> Iterator[tuple[str, Json]]:
    """Each call's arguments, and then any that a reviewer put in their place."""
    for task in run.tasks:
        output = task.answer.output if task.answer else {}
        if task.type == LLM_CHAT_COMPLETE and (turn := _MODEL_TURN.fullmatch(task.ref)):
            message = output.get("reply", {}).get("message", {})
            for position, call in enumerate(message.get("toolCalls") or ()):
                with suppress(InvalidError):  # such a call was never made
                    yield f"call_{turn[1]}_{position}", parse(call.get("arguments") or "{}")
        elif _is_approval(task):
            for call_id, verdict in output.get("verdicts", {}).items():
                if verdict.get("args") is not None:
                    yield call_id, verdict["args"]


def _is_approval(task: RecordedTask) -> bool:
    is_pause = task.type == HUMAN and not _CALL.fullmatch(task.ref)
    return is_pause and "toolCalls" in (task.request or {}).get("input", {})


def _call(task: RecordedTask, asked: Json | None) -> RecordedCall | None:
    answer, request, is_tool = task.answer, task.request, bool(_CALL.fullmatch(task.ref))
    if not answer or not request or answer.retried or task.type == LLM_CHAT_COMPLETE:
        return None
    was_told = is_tool and not answer.outcome_unknown and answer.status is not TaskStatus.CANCELED
    if answer.status is not TaskStatus.COMPLETED and not was_told:
        return None
    name, given, output = request["name"], request["input"], answer.output
    if _is_approval(task):
        calls = given["toolCalls"]
        name, given = APPROVAL_NAME, {"calls": [{k: c[k] for k in ("name", "args")} for c in calls]}
        if "verdicts" in output:  # by position, as the calls may come in another turn
            output = {"verdicts": [output["verdicts"][call["id"]] for call in calls]}
    elif task.type == SUB_WORKFLOW:
        given = given[CHILD_ARGUMENTS] if is_tool else {"prompt": given["workflowInput"]["prompt"]}
    elif is_tool and asked is not None and "batchSize" not in given:
        given = asked
    else:
        given = without_session({k: v for k, v in given.items() if k not in _ADDED}, not is_tool)
    return RecordedCall(
        name, given, output, answer.status, answer.reason, task.type, answer.replaced
    )
