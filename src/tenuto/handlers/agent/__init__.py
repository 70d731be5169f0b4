"""The AGENT task. It is invoked again and again, and its own output is its only checkpoint."""

from tenuto.handlers.agent.companions import CancelAgent, GetAgentCard
from tenuto.handlers.agent.task import AgentTask

__all__ = ["AgentTask", "CancelAgent", "GetAgentCard"]
