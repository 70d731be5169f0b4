"""Agent Skills: a directory with a SKILL.md, as an SDK sends it and as the registry keeps it."""

from typing import Annotated

from msgspec import Meta

from tenuto.model.codec import Json
from tenuto.model.wire import Label, Name, Wire

SKILL = "skill"  # as a `framework`
LATEST = "latest"

# Fit for a route's path, and for the start of a tool's name.
SkillName = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]{1,64}\Z")]
_Version = Annotated[
    str, Meta(pattern=r"^([a-zA-Z0-9][a-zA-Z0-9_.+-]{0,127})?\Z", extra={"any_scalar": True})
]


class Script(Wire):
    filename: str = ""
    language: str = ""  # for the worker that runs it


class SkillConfig(Wire):
    skill_md: str
    name: str = ""  # a nested skill repeats that of its front matter
    model: str = ""
    agent_models: dict[str, str] = {}
    agent_files: dict[str, str] = {}
    scripts: dict[str, Script] = {}
    resource_files: list[str] = []
    resource_texts: dict[str, str] = {}  # by path. With all of them, no worker has to read files
    skill_sections: dict[str, str] = {}  # these are cut from `skill_md` again
    cross_skill_refs: dict[str, Json] = {}
    default_params: Json = {}
    params: Json = {}


class FilesToolConfig(Wire):
    texts: dict[str, str]  # by path


class SkillModels(Wire):
    model: str = ""
    agent_models: dict[str, str] = {}


class SkillChoices(SkillModels):
    params: Json = {}


class SkillRef(SkillChoices, kw_only=True):
    name: Name
    version: Label = ""


class Manifest(SkillModels):
    name: str = ""
    version: _Version = ""
    description: str = ""
    metadata: Json = {}


class SkillFile(Wire):
    path: str
    size: int
    sha256: str


class SkillSummary(Wire, omit_defaults=False):
    name: str
    version: str
    description: str
    checksum: str
    package_size: int
    created_at: int


class SkillDetail(SkillSummary):
    files: list[SkillFile]
    model: str
    agent_models: dict[str, str]
    metadata: Json
