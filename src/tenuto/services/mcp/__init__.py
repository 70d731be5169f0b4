"""Agents and workflows as the tools of MCP callers."""
