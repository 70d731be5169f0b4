"""Whether a termination condition holds, as far as its config can say."""

from typing import NamedTuple

from tenuto.model.agent_controls import Termination
from tenuto.model.records import AgentProgress


class Finding(NamedTuple):
    holds: bool | None  # None when it depends on the user's own code
    reason: str = ""


def evaluate(condition: Termination, text: str, progress: AgentProgress) -> Finding:
    match condition.type:
        case "text_mention":
            fold = str if condition.case_sensitive else str.lower
            found = fold(condition.text) in fold(text)
            return Finding(found, f"Text '{condition.text}' found in output")
        case "stop_message":
            message = condition.stop_message
            return Finding(text.strip() == message, f"Stop message '{message}' received")
        case "max_message":
            count, limit = progress.turn, condition.max_messages
            return Finding(count >= limit, f"Message count ({count}) >= limit ({limit})")
        case "token_usage":
            return _over_budget(condition, progress)
        case "and":
            return _all([evaluate(part, text, progress) for part in condition.conditions])
        case "or":
            return _any([evaluate(part, text, progress) for part in condition.conditions])
        case "unknown":
            return Finding(None)


def _over_budget(condition: Termination, progress: AgentProgress) -> Finding:
    prompt, completion = progress.prompt_tokens, progress.completion_tokens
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
