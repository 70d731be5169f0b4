"""A2A cards: of the agents and workflows that are served here, and of remote agents."""

from tenuto.engine.engine import Engine
from tenuto.engine.node import Node
from tenuto.model.a2a import Profile
from tenuto.model.codec import Json, as_text
from tenuto.model.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from tenuto.model.handlers import TaskContext
from tenuto.model.records import Kind
from tenuto.model.roles import Key
from tenuto.model.tasks import GET_AGENT_CARD, Task, TaskStatus
from tenuto.services.a2a.tasks import ServedTasks
from tenuto.store.protocol import CatalogEntry


class Directory:
    def __init__(self, engine: Engine, *, with_agents: bool) -> None:
        self._engine = engine
        self._catalog = engine.catalog
        self._kinds = {kind.value: kind for kind in Kind if with_agents or kind is not Kind.AGENT}

    async def profiles(self, kind: str) -> list[Profile]:
        latest = {entry.name: entry for entry in await self._catalog.entries(self._served(kind))}
        return [profile for entry in latest.values() if (profile := await self._profile(entry))]

    async def profile(self, kind: str, name: str) -> Profile:
        entry = await self._catalog.find(self._served(kind), name)
        if entry is None or (profile := await self._profile(entry)) is None:
            raise NotFoundError(f"No {kind} named '{name}' is served over A2A")
        return profile

    async def tasks(self, kind: str, name: str, key: Key | None) -> ServedTasks:
        await self.profile(kind, name)
        return ServedTasks(self._engine, Kind(kind), name, key)

    def _served(self, kind: str) -> Kind:
        if kind not in self._kinds:
            raise NotFoundError(f"No {kind} is served: the agent runtime is off")
        return self._kinds[kind]

    async def _profile(self, entry: CatalogEntry) -> Profile | None:
        source = (await self._catalog.pinned(Kind(entry.kind), entry.hash)).program.source
        metadata = source.get("metadata")
        metadata = metadata if isinstance(metadata, dict) else {}
        if entry.kind == Kind.WORKFLOW and as_text(metadata.get("a2a.enabled")).lower() != "true":
            return None
        tags = metadata.get("a2a.tags") or entry.kind
        return Profile(
            entry.name,
            entry.version,
            as_text(source.get("description") or f"The {entry.kind} '{entry.name}'"),
            [as_text(tag) for tag in (tags if isinstance(tags, list) else [tags])],
            takes_files=entry.kind == Kind.AGENT,
        )


async def look_up_card(node: Node, agent_url: str, headers: dict[str, str]) -> Json:
    """It goes through the handler of GET_AGENT_CARD, so that the same egress rules apply."""
    if not node.has_handler(GET_AGENT_CARD):
        raise ConflictError(f"This server fetches no cards: it leaves {GET_AGENT_CARD} to workers")
    given = {"agentUrl": agent_url, "headers": headers}
    task = Task(node.new_id(), GET_AGENT_CARD, "", input_data=given)
    result = await node.handlers[GET_AGENT_CARD].run(
        task, TaskContext(task.task_id, lambda _: None)
    )
    if result.status is TaskStatus.COMPLETED:
        card: Json = result.output_data["agentCard"]
        return card
    error = UnavailableError if result.status is TaskStatus.FAILED else InvalidError
    raise error(result.reason_for_incompletion)
