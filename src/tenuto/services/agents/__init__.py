"""Agents: deploying, running, following and reading them."""
