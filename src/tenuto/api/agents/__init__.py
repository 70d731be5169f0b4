"""The routes that exist only while the agent runtime is on."""
