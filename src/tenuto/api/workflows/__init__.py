"""The routes for workflows: their definitions and their executions."""
