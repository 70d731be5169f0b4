"""The AGENT task's input on the a2a branch, and the message that it stands for."""

from typing import Self

import aiohttp

from tenuto.clients.a2a import replies
from tenuto.clients.a2a.peer import Peer
from tenuto.clients.a2a.transport import Transport
from tenuto.model.codec import Json, without_nulls
from tenuto.model.errors import InvalidError, located
from tenuto.model.tasks import Task
from tenuto.model.wire import Count, Integer, Text, Wire, convert


class Address(Wire):
    agent_url: str = ""
    headers: dict[str, Text | None] = {}
    task_id: Text = ""

    @classmethod
    def of(cls, task: Task) -> Self:
        with located(f"Invalid {task.task_type} input"):
            return convert(task.input_data, cls)

    def transport(self, session: aiohttp.ClientSession) -> Transport:
        return Transport(session, without_nulls(self.headers))

    def peer(self, session: aiohttp.ClientSession, task: Task) -> Peer:
        card = _saved_card(task)
        if not card and not self.agent_url.strip():
            raise InvalidError(f"{task.task_type} requires 'agentUrl'")
        version = task.output_data.get("a2aVersion", "")
        return Peer(self.transport(session), self.agent_url, card, version)


class Message(Wire):
    parts: list[Json] = []
    role: str = "user"
    message_id: Text = ""
    task_id: Text = ""
    context_id: Text = ""
    metadata: Json = {}
    extensions: list[str] = []
    reference_task_ids: list[str] = []


class A2ARequest(Address):
    message: Message | None = None
    parts: list[Json] = []
    text: Text = ""
    prompt: Text = ""
    context_id: Text = ""
    metadata: Json = {}
    history_length: Count | None = None
    streaming: bool = False
    push_notification: bool = False
    push_backstop_poll_seconds: Integer = 300
    poll_interval_seconds: Integer = 5
    max_duration_seconds: Integer = 86400
    max_poll_failures: Integer = 30

    @property
    def continued_task(self) -> str:
        return (self.message.task_id if self.message else "") or self.task_id

    def outgoing(self, default_id: str) -> Json:
        own = self.message or Message()
        texts = [{"text": text} for text in (self.text, self.prompt) if text.strip()]
        parts = [replies.part(part) for part in own.parts or self.parts or texts[:1]]
        if not parts:
            raise InvalidError("AGENT requires one of: message, parts, text, or prompt")
        if not all(without_nulls(part).keys() & {"text", "data", "file"} for part in parts):
            raise InvalidError("Each of an AGENT task's parts needs 'text', 'data' or 'file'")
        fields = {
            "kind": "message",
            "role": own.role.lower().removeprefix("role_") or "user",
            "messageId": own.message_id or default_id,
            "taskId": self.continued_task,
            "contextId": own.context_id or self.context_id,
            "parts": parts,
            "metadata": own.metadata or self.metadata,
            "extensions": own.extensions,
            "referenceTaskIds": own.reference_task_ids,
        }
        return {key: value for key, value in fields.items() if value}


def _saved_card(task: Task) -> Json | None:
    match task.workflow_task:
        case {"metadata": {"agent": {"a2a": {"agentCard": dict(card)}}}}:
            return card if card.get("url") or card.get("supportedInterfaces") else None
    return None
