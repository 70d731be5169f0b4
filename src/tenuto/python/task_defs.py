"""A server's checks on a task definition, for the commands: no route makes them without storing."""

from tenuto.rules.definitions.workflows import check_task_def

__all__ = ["check_task_def"]
