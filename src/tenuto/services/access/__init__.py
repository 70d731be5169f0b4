"""Who may call the server, and what its workflows may read."""
