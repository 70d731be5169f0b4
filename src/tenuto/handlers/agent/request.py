"""The AGENT task's input on the conductor branch."""

from typing import Any

from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.skill_md import name_in
from tenuto.model.skills import SKILL
from tenuto.model.wire import Integer, Label, Text


class ConductorAgentRequest(AgentStartRequest):
    prompt: Text = ""  # a HUMAN task's `true` or `42` is an answer too
    execution_id: Label = ""
    response: Any = None  # on a resume, it takes the place of `prompt`
    pause_id: Label = ""
    poll_interval_seconds: Integer = 5
    max_duration_seconds: Integer = 86400
    max_poll_failures: Integer = 30

    @property
    def agent_name(self) -> str:
        if self.skill_ref:
            return str(self.skill_ref.get("name") or "")
        if self.framework == SKILL:
            return name_in(self.raw_config or {})
        return self.name or str((self.agent_config or {}).get("name") or "")
