"""The parts of an agent's config that shape its prompt and its answer."""

from typing import Any, Literal

from msgspec import field

from tenuto.model.codec import Json
from tenuto.model.wire import Count, Name, Wire


class InstructionsSource(Wire):
    """Instructions that are not in the config itself."""

    worker_ref: Name | None = field(default=None, name="_worker_ref")
    type: str = ""
    parameters: Any = None  # the worker's signature, which only describes


class OutputType(Wire):
    schema: Json = {}
    class_name: str = ""


class PrefillCall(Wire):
    tool_name: Name
    arguments: Json = {}


class CodeExecution(Wire):
    enabled: bool = True
    allowed_languages: list[str] = []
    allowed_commands: list[str] = []
    timeout: Count = 0


class CliConfig(Wire):
    enabled: bool = True
    allowed_commands: list[str] = []
    timeout: Count = 0
    allow_shell: bool = False


class RememberedCall(Wire):
    """Its arguments are under the SDK's name for them, Conductor's, or ours."""

    name: str
    task_reference_name: str = ""
    input: Json = {}
    input_parameters: Json = {}
    arguments: str = ""
    output: Any = None
    type: str = ""
    extra: Json | None = None


class RememberedMessage(Wire):
    role: Literal["system", "user", "assistant", "tool_call", "tool"]
    message: Any = None
    tool_calls: list[RememberedCall] = []
    sdk_tool_calls: list[RememberedCall] = field(default=[], name="tool_calls")
    tool_call_id: str = ""
    task_reference_name: str = ""
    extra: Json | None = None
    session_id: str = ""  # of the conversation that it was read from
    media: list[str] = []


class Memory(Wire):
    messages: list[RememberedMessage] = []
    max_messages: Count = 0
    with_session: bool = False  # the session's history follows these messages
