"""What became of a settled pause, and of each of its calls."""

from typing import NamedTuple

from tenuto.model.codec import Json, as_text

_TONES = {
    "Approved": "ok",
    "Edited and approved": "ok",
    "Partly approved": "warn",
    "Rejected": "bad",
}


class CallOutcome(NamedTuple):
    call: Json
    label: str
    args: Json  # as the reviewer left them
    reason: str = ""

    @property
    def tone(self) -> str:
        return _TONES.get(self.label, "")


class Outcome(NamedTuple):
    label: str
    calls: list[CallOutcome]
    said: Json  # the rest of the answer
    reason: str = ""

    @property
    def tone(self) -> str:
        return _TONES.get(self.label, "")


def outcome_of(pause: Json) -> Outcome:
    answer, calls = pause.get("answer"), pause.get("calls", [])
    if answer is not None and calls and "verdicts" in answer:
        judged = [_judged(call, answer["verdicts"][call["id"]]) for call in calls]
        return Outcome(_overall({each.label for each in judged}), judged, {})
    said = dict(answer or {})
    if isinstance(said.get("approved"), bool):
        label = "Approved" if said.pop("approved") else "Rejected"
    elif "approved" in pause:  # the answer was in words
        label = "Approved" if pause["approved"] else "Rejected"
    else:
        label = "Closed with no answer" if answer is None else "Answered"
    if pause["kind"] == "review" and label != "Rejected" and said.get("edited_output"):
        label = "Edited and approved"
    reason = as_text(said.pop("reason", None) or "") if label in _TONES else ""
    return Outcome(label, [CallOutcome(call, label, call["args"]) for call in calls], said, reason)


def _judged(call: Json, verdict: Json) -> CallOutcome:
    reason, args = verdict.get("reason") or "", verdict.get("args")
    if not verdict["approved"]:
        return CallOutcome(call, "Rejected", call["args"], reason)
    if args is None:
        return CallOutcome(call, "Approved", call["args"], reason)
    return CallOutcome(call, "Edited and approved", args, reason)


def _overall(labels: set[str]) -> str:
    if len(labels) == 1:
        return labels.pop()
    return "Partly approved" if "Rejected" in labels else "Edited and approved"
