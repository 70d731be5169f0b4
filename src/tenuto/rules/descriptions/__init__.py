"""Agents and plans, shown as workflow definitions. These are for reading, and are never run."""
