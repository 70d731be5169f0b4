"""What a key below operator may do with secrets: use those that it is granted, and no others."""

from msgspec.structs import replace

from tenuto.engine.redactor import secrets_of
from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.model.records import TaskRecord
from tenuto.model.roles import Key, Need
from tenuto.rules.secret_names import ADDRESS_INPUTS, named_by_agent, named_by_workflow
from tenuto.rules.tasks.run import Run, Secrets


def check_start(key: Key | None, request: AgentStartRequest) -> None:
    """The secrets of a deployed agent are not checked, since an operator named them."""
    if key and not key.may(Need.OPERATE):
        named = named_by_agent([request.agent_config, request.raw_config])
        key.require_secrets(named, "the agent")


def check_task_defs(key: Key | None, sources: list[Json]) -> None:
    """A template also fills the inputs of others' tasks, so it could divert their secrets."""
    if key is None:
        return
    for source in sources:
        key.require_secrets(named_by_workflow(source), f"the task '{source.get('name')}'")
        template = source.get("inputTemplate")
        if isinstance(template, dict) and (fields := ADDRESS_INPUTS.intersection(template)):
            key.require(Need.OPERATE, f"setting `{min(fields)}` in an `inputTemplate`")


def secrets_in_poll(run: Run, queued: TaskRecord, secrets: Secrets) -> set[str]:
    """The names of those that a poll would hand out with the task."""
    task = replace(queued)
    run.on_poll(task)  # which may give it a newer task definition
    return {name for name in secrets_of(run, task) if _is_set(name, secrets)}


def _is_set(name: str, secrets: Secrets) -> bool:
    try:
        return secrets(name) is not None
    except InvalidError:  # it cannot be decrypted
        return True
