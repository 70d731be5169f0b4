"""Tools on MCP servers, through the `mcp` package, which is imported at first use.

An `InvalidError` is final. Any other `TenutoError` is not.
"""

from tenuto.clients.mcp.sessions import IDEMPOTENCY_KEY, Mcp, NotSentError

__all__ = ["IDEMPOTENCY_KEY", "Mcp", "NotSentError"]
