"""/api/a2a/agent and /api/a2a/workflow: A2A 0.3 and 1.0, over JSON-RPC."""
