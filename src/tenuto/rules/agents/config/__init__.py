"""An agent's config, compiled once and shared by all its runs."""
