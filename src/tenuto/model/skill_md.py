"""SKILL.md: YAML front matter, and a body of instructions."""

import re
from typing import NamedTuple

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError, located
from tenuto.model.limits import MAX_FRONT_MATTER_CHARS
from tenuto.model.skills import SkillName
from tenuto.model.wire import Text, Wire, convert

_PARTS = re.compile(r"\ufeff?---[ \t\r]*\n(.*?)\n---[ \t\r]*(?:\n|\Z)(.*)", re.DOTALL)
_MENTION = re.compile(
    r"\b(?:invoke|use|call)\s+(?:the\s+)?([a-z][a-z0-9-]*)\s+skill", re.IGNORECASE
)
_DESCRIPTIVE = frozenset({"license", "compatibility", "version", "author", "metadata"})


class _FrontMatter(Wire):
    name: SkillName
    description: Text = ""
    params: Json = {}


class Document(NamedTuple):
    name: str
    description: str
    defaults: Json
    body: str
    unused: list[str]  # fields of the front matter


def read_document(skill_md: str) -> Document:
    parts = _PARTS.match(skill_md)
    if parts is None:
        raise InvalidError("SKILL.md must begin with YAML front matter, between two lines of ---")
    unknown: list[str] = []
    with located("The front matter of SKILL.md"):
        front = convert(_load(parts[1]), _FrontMatter, unknown)
    defaults = {name: _default(declared) for name, declared in front.params.items()}
    unused = sorted({path.removeprefix("$.") for path in unknown} - _DESCRIPTIVE)
    return Document(front.name, front.description, defaults, parts[2].strip(), unused)


def name_in(raw_config: Json) -> str:
    """Empty for a skill that cannot be read, and so cannot have started."""
    try:
        return read_document(str(raw_config.get("skillMd"))).name
    except InvalidError:
        return ""


def mentioned_skills(body: str) -> list[str]:
    """The names in phrases such as "use the writing-plans skill"."""
    return sorted(set(_MENTION.findall(body)))


def sections_of(body: str) -> tuple[str, dict[str, str]]:
    """The text that no slug leads to, and each second-level section under the SDK's slug."""
    opening, *parts = re.split(r"^(?=## )", body, flags=re.MULTILINE)
    sections: dict[str, str] = {}
    for part in parts:
        heading = part.partition("\n")[0].lower()
        slug = "-".join(re.sub(r"[^a-z0-9\s-]", "", heading).replace("-", " ").split())
        if slug in sections:  # the SDK's worker gives the last of that name
            opening += sections[slug] + "\n\n"
        if slug:
            sections[slug] = part.strip()
        else:
            opening += part
    return opening.strip(), sections


def _load(text: str) -> object:
    import yaml  # slow to import

    from tenuto.model.yaml_files import parse_yaml

    if len(text) > MAX_FRONT_MATTER_CHARS:
        raise InvalidError(f"it is over {MAX_FRONT_MATTER_CHARS} characters")
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.SafeLoader)):
            raise InvalidError("YAML aliases are not allowed, as they can expand without limit")
        return next(iter(parse_yaml(text.encode(), unique_keys=False)), None)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidError(f"it is not valid YAML: {error}") from error


def _default(declared: object) -> object:
    """A parameter is declared by its value, or by an object that has a `default`."""
    return declared.get("default", declared) if isinstance(declared, dict) else declared
