"""The Python API: agents, and the client that runs them."""
