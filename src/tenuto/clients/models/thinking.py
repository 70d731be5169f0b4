"""A thinking budget, in the terms that a model takes."""

from tenuto.clients.models.errors import ModelError

_LEAST_FOR_CLAUDE = 1024
_MOST_TOKENS_BY_EFFORT = {"low": 2048, "medium": 8192}


def effort_for(budget: int) -> str:
    return next((name for name, most in _MOST_TOKENS_BY_EFFORT.items() if budget <= most), "high")


def claude_budget(budget: int, max_tokens: int | None) -> int:
    """Thinking counts towards `max_tokens`, and Claude refuses a budget that is not below it."""
    if max_tokens and max_tokens <= _LEAST_FOR_CLAUDE:
        raise ModelError(f"`maxTokens` must be over {_LEAST_FOR_CLAUDE} for Claude to think")
    if max_tokens and budget >= max_tokens:
        budget = max_tokens // 2
    return max(budget, _LEAST_FOR_CLAUDE)
