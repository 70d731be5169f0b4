"""Whether a termination condition holds, as far as its config can say."""

from typing import NamedTuple

from tenuto.model.agent_controls import Termination


class Finding(NamedTuple):
    holds: bool | None  # None when it depends on the user's own code
    reason: str = ""


class SoFar(NamedTuple):
    replies: list[str]  # the latest is last. The prompt is not one, as it may name the stop word
    turn: int
    tokens: dict[str, int]


def evaluate(condition: Termination, so_far: SoFar) -> Finding:
    match condition.type:
        case "text_mention":
            fold = str if condition.case_sensitive else str.lower
            found = any(fold(condition.text) in fold(reply) for reply in so_far.replies)
            return Finding(found, f"Text '{condition.text}' found in output")
        case "stop_message":
            message, latest = condition.stop_message, so_far.replies[-1]
            return Finding(latest.strip() == message, f"Stop message '{message}' received")
        case "max_message":
            count, limit = so_far.turn, condition.max_messages
            return Finding(count >= limit, f"Message count ({count}) >= limit ({limit})")
        case "token_usage":
            return _over_budget(condition, so_far.tokens)
        case "and":
            return _all([evaluate(part, so_far) for part in condition.conditions])
        case "or":
            return _any([evaluate(part, so_far) for part in condition.conditions])
        case "unknown":
            return Finding(None)


def _over_budget(condition: Termination, tokens: dict[str, int]) -> Finding:
    prompt, completion = tokens["prompt"], tokens["completion"]
    used = {"Total": prompt + completion, "Prompt": prompt, "Completion": completion}
    for kind, limit in condition.token_limits.items():
        if used[kind] >= limit:
            return Finding(True, f"{kind} tokens ({used[kind]}) >= limit ({limit})")
    return Finding(False)


def _all(findings: list[Finding]) -> Finding:
    if all(finding.holds for finding in findings):
        return Finding(True, " AND ".join(finding.reason for finding in findings))
    return Finding(False if any(finding.holds is False for finding in findings) else None)


def _any(findings: list[Finding]) -> Finding:
    otherwise = Finding(None if any(finding.holds is None for finding in findings) else False)
    return next((finding for finding in findings if finding.holds), otherwise)
