"""What the programs share. They run beside the SDK, and their tools must be at module level."""

from dataclasses import asdict

MODEL = "openai/mock"


def seen(result):
    """What a user finds in an AgentResult, as JSON."""
    return {
        "id": result.execution_id,
        "status": result.status,
        "output": result.output,
        "finish_reason": result.finish_reason,
        "error": result.error,
        "tool_calls": result.tool_calls,
        "messages": result.messages,
        "token_usage": result.token_usage and asdict(result.token_usage),
        "events": [event.type for event in result.events],
    }
