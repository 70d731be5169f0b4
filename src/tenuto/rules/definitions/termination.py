"""Checks on a termination condition. One that would always hold, or never, is a mistake."""

from tenuto.model.agent_controls import Termination
from tenuto.model.errors import InvalidError


def check_termination(condition: Termination) -> None:
    kind = condition.type
    needs = {
        "text_mention": ("`text`", condition.text),
        "max_message": ("`maxMessages` of 1 or more", condition.max_messages),
        "token_usage": ("a limit, such as `maxTotalTokens`", condition.token_limits),
        "and": ("`conditions`", condition.conditions),
        "or": ("`conditions`", condition.conditions),
    }
    if kind in needs and not needs[kind][1]:
        raise InvalidError(f"A termination of type '{kind}' needs {needs[kind][0]}")
    if kind == "and" and condition.has("unknown") and condition.has("token_usage"):
        raise InvalidError(
            "A termination cannot join a token limit and a custom condition with 'and':"
            " the SDK's worker, which would have to judge both, is not told the usage"
        )
    for part in condition.conditions:
        check_termination(part)
