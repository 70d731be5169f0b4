"""Conductor's `${...}` expressions: compiled once from a definition, evaluated for each task."""

from tenuto.rules.expressions.evaluation import Scope
from tenuto.rules.expressions.patterns import UnsupportedError
from tenuto.rules.expressions.template import Template, reveal

__all__ = ["Scope", "Template", "UnsupportedError", "reveal"]
