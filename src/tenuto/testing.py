"""A model for tests, which needs no network."""

from tenuto.python.script import Script, call

__all__ = ["Script", "call"]
