"""/mcp. Import this only with --mcp: the SDK is slow to load."""
