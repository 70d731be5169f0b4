"""An agent's state in format 2, made from format 1's.

Format 1 stored an `agenda`: the names of the `duties` that were left of a turn, and of whole phases
to follow. A duty is now a step. The first name tells the phase. With an empty agenda the run was
in its phase's last step, which is that of its last task.
"""

from typing import Any

from msgspec.json import encode

Body = dict[str, Any]

# All other duties have kept their names.
_STEPS = {
    "summing_up": "synthesis",
    "choose": "route",
    "chosen": "routed_member",
    "manual": "pick_speaker",
    "random": "pick_speaker",
    "round_robin": "pick_speaker",
    "speech": "speaker",
    "yield": "handoff",
    "name_target": "accept",
    # A phase stands for its first step.
    "calling": "after_model",
    "answering": "after_model",
    "closing": "after_agent",
}
_TOOLS_PHASE = {
    "handoff_transfer", "before_tool", "tool_guardrail", "approval", "tools", "declined",
    "unknown_outcome", "result_guardrail", "after_tool", "handoff", "plan_check",
}  # fmt: skip

_STATE = {
    "turn_judged": "checked_turn",
    **{name: name for name in ("turn", "checks", "prompt_tokens", "completion_tokens")},
    **{name: name for name in ("owner", "stream_after", "start_model")},
}
_CARRYOVER = {
    "stage": "member",
    "cut_off": "answer_parts",
    "cut": "compaction",
    "sent_back": "validation_retries",
    "turned_down": "guardrail_retries",
    "has_found_tools": "has_discovered_tools",
    **{name: name for name in ("empty_replies", "context_window", "fixed_prompt", "seen_signals")},
}
_CONTROL = {
    "steering": "interventions",
    "signals_heard": "signals_taken",
    **{name: name for name in ("stopping", "notes", "signals_for")},
}


def step_of(duty: str) -> str:
    return _STEPS.get(duty, duty)


def renamed(body: Body, names: dict[str, str]) -> Body:
    """In place."""
    body.update({new: body.pop(old) for old, new in names.items() if old in body})
    return body


def agent_state(
    run: Body,
    config: Body,
    tasks: dict[int, Body],
    approvals: dict[int, list[Body]],
    last_message: Body | None,
) -> Body:
    """`tasks` are in format 2 already. `approvals` has the gated calls, by their task's seq."""
    old = run["agent"]
    if run.get("status") == "COMPLETED":
        kind, next_step = "Done", None
    elif last_message is None:
        kind, next_step = "Setup", "prompt"
    else:
        # A budget's question can come at any time, so it says nothing about the phase.
        steps = [task["step"] for task in tasks.values() if task["step"] != "budget"]
        kind, next_step = _position(old, steps[-1] if steps else "")

    phase: Body = {"type": kind}
    if kind in ("Review", "Handoff", "Finish"):
        phase["draft"] = old["draft"]
    if kind == "Handoff":
        phase["target"] = _handoff_target(config, _call_tasks(tasks, old["turn"]))
    elif kind == "Tools" and last_message:
        of_turn = (
            calls for seq, calls in approvals.items() if tasks[seq]["iteration"] == old["turn"]
        )
        gated = [call for calls in of_turn for call in calls]
        phase["calls"] = _call_states(last_message, gated, _call_tasks(tasks, old["turn"]))
    elif kind == "Model" and "walk" in old:
        phase["superstep"] = renamed(old["walk"], {"visits": "node_runs", "step": "number"})

    state, carryover, control = (
        {new: old[name] for name, new in names.items() if name in old}
        for names in (_STATE, _CARRYOVER, _CONTROL)
    )
    return state | {
        "phase": phase,
        "next_step": next_step,
        "carryover": carryover,
        "control": control,
    }


def _position(old: Body, last_step: str) -> tuple[str, str | None]:
    """The phase, and its next step."""
    agenda = old.get("agenda", [])
    first = agenda[0] if agenda else ""
    following = step_of(first) or None
    if first == "closing" or "complete" in agenda:
        return "Finish", following
    if "closing" in agenda:
        return "Handoff" if "name_target" in agenda else "Review", following
    if not old.get("turn"):
        return "Setup", following
    # The duty `tools` asked for approval too, which is now a step before it.
    if first == "tools":
        return "Tools", "approval"
    if last_step == "approval":
        return "Tools", "tools"
    if first == "calling" or (following or last_step) in _TOOLS_PHASE:
        return "Tools", following
    if (following or last_step) in ("stop_when", "termination"):
        return "BetweenTurns", following or "next_turn"
    # Synthesis was a part of the turn, with the turn's `after_model` still to come.
    if following == "synthesis":
        return "Synthesis", following
    if last_step == "synthesis" and following in (None, "after_model"):
        return "Synthesis", None
    return "Model", following


def _call_tasks(tasks: dict[int, Body], turn: int) -> dict[str, Body]:
    """The latest task of each of a turn's calls, by the call's id."""
    calls = (task for task in tasks.values() if task["step"] in ("tools", "declined"))
    latest = {task["ref"].removeprefix("not_run_"): task for task in calls}
    return {id: task for id, task in latest.items() if id.startswith(f"call_{turn}_")}


def _call_states(last_message: Body, gated: list[Body], tasks: dict[str, Body]) -> Body:
    # Once results follow the model's message, every call has a task.
    asked = last_message["message"].get("toolCalls") or ()
    calls: Body = {call["taskReferenceName"]: {} for call in asked}
    for call in gated:
        status = "approved" if call.get("approved") else "awaiting_approval"
        calls[call["id"]] = {"status": status, "edited": call.get("edited")}
    for id, task in tasks.items():
        calls.setdefault(id, {})["status"] = "declined" if task["step"] == "declined" else "started"
    return dict(sorted(calls.items(), key=lambda call: int(call[0].rpartition("_")[2])))


def _handoff_target(config: Body, tasks: dict[str, Body]) -> str:
    """That of the first transfer that the model made, or else of the first rule to match."""
    tools = (tool for tool in config["tools"] if tool.get("toolType") == "transfer")
    transfers = {tool["name"]: tool["config"] for tool in tools}
    calls = [task for task in tasks.values() if task.get("status") == "COMPLETED"]
    made = [transfers[call["name"]]["target"] for call in calls if call["name"] in transfers]
    rules = (
        (not _result_has(call, rule.get("resultContains", "")), rule["rank"], transfer["target"])
        for transfer in transfers.values()
        for rule in transfer.get("triggers", ())
        for call in calls
        if call["name"] == rule["toolName"]
    )
    return str(made[0] if made else min(rules)[2])


def _result_has(call: Body, text: str) -> bool:
    output = call.get("output", {})
    if call["type"] == "SUB_WORKFLOW" and "finishReason" in output:
        output = {"result": output.get("result")}
    told = {key: value for key, value in output.items() if key != "_state_updates"}
    return text.lower() in encode(told).decode().lower()
