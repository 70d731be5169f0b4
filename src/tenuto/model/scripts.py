"""What the rest of the server knows of scripts. `clients.scripts` runs them."""

from typing import Protocol

from tenuto.model.errors import InvalidError

JAVASCRIPT_EVALUATORS = ("javascript", "graaljs")
VALUE_PARAM = "value-param"


class ScriptError(InvalidError):
    """A script is wrong, threw, or outgrew a limit."""


class ScriptTimeoutError(ScriptError):
    """A script ran out of time, which it might not on a quieter machine."""


class SyntaxChecker(Protocol):
    async def check_javascript(self, source: str) -> None:
        """Raise `ScriptError` if the source does not parse. None of it is run."""
