"""A guardrail's configuration, in the shape that the official SDK sends."""

from typing import Literal

from tenuto.model.wire import Count, Name, Wire

REGEX_SEARCH = "REGEX_SEARCH"  # the type of the task that tries a guardrail's patterns


class Guardrail(Wire):
    name: Name
    guardrail_type: Literal["regex", "llm", "custom", "external", "tripwire"] = "custom"
    position: Literal["input", "output"] = "output"
    on_fail: Literal["raise", "retry", "fix", "human"] = "retry"
    max_retries: Count = 3
    # regex
    patterns: list[str] = []
    mode: Literal["block", "allow"] = "block"
    message: str = ""
    # llm
    model: str = ""
    policy: str = ""
    max_tokens: Count = 256
    # custom, external, and tripwire, which is a function of the OpenAI Agents SDK
    task_name: Name | None = None

    @property
    def worker(self) -> str | None:
        """The task that its worker polls for, unless the server does the checking."""
        if self.guardrail_type in ("regex", "llm"):
            return None
        return self.task_name or self.name


class RegexSearchInput(Wire):
    patterns: list[str]
    content: str
