"""The registry of skills, and the config that a `skillRef` stands for."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass, field
from hashlib import sha256
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from tenuto.model.agent_client import AgentStartRequest
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, NotFoundError, located
from tenuto.model.limits import MAX_SKILLS_IN_AGENT
from tenuto.model.skill_md import mentioned_skills, read_document
from tenuto.model.skills import (
    LATEST,
    SKILL,
    Manifest,
    SkillDetail,
    SkillFile,
    SkillRef,
    SkillSummary,
)
from tenuto.model.wire import convert
from tenuto.rules.definitions.agents import compile_agent
from tenuto.rules.definitions.fields import unused_fields
from tenuto.rules.definitions.skills.agent import refuse_cycle, translate
from tenuto.rules.definitions.skills.package import left_out, raw_config_of, unpack
from tenuto.store import skills
from tenuto.store.protocol import Store

_ANY_MODEL = "any/model"  # to check a skill whose model is chosen only when it starts
_MOST_KEPT = 8


@dataclass
class _Unpacked:
    """The text of the packages that were started last, by checksum."""

    configs: OrderedDict[str, Json] = field(default_factory=OrderedDict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # one package in memory at a time


_UNPACKED: WeakKeyDictionary[Store, _Unpacked] = WeakKeyDictionary()


class Skills:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def register(self, manifest: Manifest, package: bytes) -> tuple[SkillDetail, list[str]]:
        """The stored skill, and warnings about it. To register the same again changes nothing."""
        skill, warnings = await asyncio.to_thread(_examine, manifest, package, self._store.now())
        await skills.add(self._store, skill, package)
        stored = await self.detail(skill.name, skill.version)
        if replace(stored, created_at=skill.created_at) != skill:
            raise InvalidError(
                f"Skill {skill.name} already has a version {skill.version}, "
                "with another package or manifest"
            )
        return stored, warnings

    async def summaries(self, all_versions: bool) -> list[SkillSummary]:
        every = await skills.every(self._store)
        return every if all_versions else list({skill.name: skill for skill in every}.values())

    async def detail(self, name: str, version: str = "") -> SkillDetail:
        skill = await skills.find(self._store, name, "" if version == LATEST else version)
        if skill is None:
            raise _not_found(name, version)
        return skill

    async def package(self, skill: SkillDetail) -> bytes:
        package = await skills.package(self._store, skill.name, skill.version)
        if package is None:
            raise _not_found(skill.name, skill.version)
        return package

    async def files(self, skill: SkillDetail) -> dict[str, bytes]:
        return await asyncio.to_thread(unpack, await self.package(skill))

    async def delete(self, skill: SkillDetail) -> None:
        await skills.delete(self._store, skill.name, skill.version)

    async def spelled_out(self, request: AgentStartRequest) -> AgentStartRequest:
        """A request for a skill, with the whole of that skill in `rawConfig`."""
        if request.framework not in ("", SKILL):
            raise InvalidError(f"`skillRef` goes with the `framework` '{SKILL}'")
        if bool(request.raw_config) == bool(request.skill_ref) or request.name:
            raise InvalidError(
                "A skill is given by either `rawConfig` or `skillRef`, and no `name`"
            )
        config = request.raw_config or await self._referred_to(request.skill_ref)
        if request.model:  # before translation, so that the skill's own agents inherit it
            config = config | {"model": request.model}
        return replace(request, framework=SKILL, raw_config=config, skill_ref=None)

    async def _referred_to(self, skill_ref: Json | None) -> Json:
        with located("skillRef"):
            ref = convert(skill_ref, SkillRef)
            if unknown := unused_fields(skill_ref, SkillRef):
                raise InvalidError(f"these fields are not supported: {', '.join(unknown)}")
        skill = await self.detail(ref.name, ref.version)
        return await self._raw_config(skill, [], []) | {
            "model": ref.model or skill.model,
            "agentModels": skill.agent_models | ref.agent_models,
            "params": ref.params,
        }

    async def _raw_config(self, skill: SkillDetail, callers: list[str], read: list[str]) -> Json:
        """With the latest version of each registered skill that it mentions."""
        refuse_cycle(skill.name, callers)
        read.append(skill.name)
        if len(read) > MAX_SKILLS_IN_AGENT:
            raise InvalidError(f"Skill {read[0]} brings in over {MAX_SKILLS_IN_AGENT} skills")
        config = await self._own_config(skill)
        others = {}
        for name in mentioned_skills(read_document(config["skillMd"]).body):
            if name != skill.name and (other := await skills.find(self._store, name)):
                others[name] = await self._raw_config(other, [*callers, skill.name], read)
        models = {"model": skill.model, "agentModels": skill.agent_models}
        return config | models | {"crossSkillRefs": others}

    async def _own_config(self, skill: SkillDetail) -> Json:
        kept = _UNPACKED.setdefault(self._store, _Unpacked())
        async with kept.lock:
            if (config := kept.configs.pop(skill.checksum, None)) is None:
                config = await asyncio.to_thread(raw_config_of, await self.files(skill))
            kept.configs[skill.checksum] = config
            if len(kept.configs) > _MOST_KEPT:
                kept.configs.popitem(last=False)
            await asyncio.sleep(0)  # so that starts that came together compile in separate turns
            return config


def _examine(manifest: Manifest, package: bytes, now: int) -> tuple[SkillDetail, list[str]]:
    """A skill that could not start is refused now."""
    files = unpack(package)
    models = {"model": manifest.model or _ANY_MODEL, "agentModels": manifest.agent_models}
    raw_config = raw_config_of(files)
    config, warnings = translate(raw_config | models)
    warnings += left_out(files, raw_config)
    compile_agent(config)
    if manifest.name not in ("", config["name"]):
        raise InvalidError(f"The manifest names '{manifest.name}', and SKILL.md '{config['name']}'")
    if manifest.version == LATEST:
        raise InvalidError(f"A version cannot be called '{LATEST}'")
    checksum = sha256(package).hexdigest()
    skill = SkillDetail(
        name=config["name"],
        version=manifest.version or checksum[:12],
        description=manifest.description or config["description"],
        checksum=checksum,
        package_size=len(package),
        created_at=now,
        files=[
            SkillFile(path, len(data), sha256(data).hexdigest()) for path, data in files.items()
        ],
        model=manifest.model,
        agent_models=manifest.agent_models,
        metadata=manifest.metadata,
    )
    return skill, warnings


def _not_found(name: str, version: str) -> NotFoundError:
    return NotFoundError(f"Skill not found: {name} {version}".strip())
