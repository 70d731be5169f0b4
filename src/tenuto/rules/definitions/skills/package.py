"""A skill's zip. It is read in memory, and nothing in it is run."""

import zlib
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError
from tenuto.model.limits import MAX_SKILL_FILES, MAX_SKILL_TEXT_BYTES, MAX_SKILL_UNPACKED_BYTES

_MAIN = "SKILL.md"
_AGENT_SUFFIX = "-agent.md"
_RESOURCE_FOLDERS = ("references", "examples", "assets")
_NOT_RESOURCES = (_MAIN, "skill.yaml", "skill.toml")


def unpack(package: bytes) -> dict[str, bytes]:
    """The files by path. One folder around them all is left out of the paths."""
    try:
        with ZipFile(BytesIO(package)) as archive:
            entries = [entry for entry in archive.infolist() if _is_content(entry)]
            _check(entries)
            files = {entry.filename: _read(archive, entry) for entry in entries}
    except (BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise InvalidError(f"The package is not a readable zip: {error}") from error
    folder = next(iter(files), "").partition("/")[0] + "/"
    if all(path.startswith(folder) for path in files):
        files = {path.removeprefix(folder): content for path, content in files.items()}
    if _MAIN not in files:
        raise InvalidError(f"The package has no {_MAIN} at its top")
    return dict(sorted(files.items()))


def raw_config_of(files: dict[str, bytes]) -> Json:
    """What an SDK would send for this directory, and the text of its resources."""
    agents: dict[str, str] = {}
    scripts: Json = {}
    resources: dict[str, str] = {}
    for path, content in files.items():
        folder, _, rest = path.partition("/")
        if not rest and path.endswith(_AGENT_SUFFIX):
            agents[path.removesuffix(_AGENT_SUFFIX)] = _text(path, content)
        elif folder == "scripts" and rest and "/" not in rest:
            scripts[PurePosixPath(rest).stem] = {"filename": rest}
        elif folder in _RESOURCE_FOLDERS or not (rest or path in _NOT_RESOURCES):
            with suppress(UnicodeDecodeError):  # a picture or a font is there for the scripts
                resources[path] = content.decode()
    skill_md = _text(_MAIN, files[_MAIN])
    size = sum(len(text.encode()) for text in (skill_md, *agents.values(), *resources.values()))
    if size > MAX_SKILL_TEXT_BYTES:
        raise InvalidError(
            f"The skill's instructions and resources are {size} bytes of text, "
            f"and the limit is {MAX_SKILL_TEXT_BYTES}"
        )
    # Text elsewhere may be large and only there for the scripts, so it takes the room that is left.
    for path, text in sorted(_other_texts(files).items(), key=lambda each: len(files[each[0]])):
        size += len(files[path])
        if size <= MAX_SKILL_TEXT_BYTES:
            resources[path] = text
    texts = {"skillMd": skill_md, "agentFiles": agents, "resourceTexts": resources}
    return texts | {"scripts": scripts}


def left_out(files: dict[str, bytes], raw_config: Json) -> list[str]:
    """A warning about the text that there was no room for."""
    paths = [path for path in _other_texts(files) if path not in raw_config["resourceTexts"]]
    cause = f"The model cannot read these, as the skill's text is over {MAX_SKILL_TEXT_BYTES} bytes"
    return [f"{cause}: {', '.join(paths)}"] if paths else []


def _other_texts(files: dict[str, bytes]) -> dict[str, str]:
    """Those in any other folder, but for hidden ones such as `.git`."""
    texts = {}
    for path, content in files.items():
        folder, _, rest = path.partition("/")
        if rest and folder not in _RESOURCE_FOLDERS and "/." not in f"/{path}":
            with suppress(UnicodeDecodeError):
                texts[path] = content.decode()
    return texts


def _is_content(entry: ZipInfo) -> bool:
    hidden = entry.filename.startswith("__MACOSX/") or entry.filename.endswith(".DS_Store")
    return not hidden and not entry.filename.endswith("/")


def _check(entries: list[ZipInfo]) -> None:
    if len(entries) > MAX_SKILL_FILES:
        raise InvalidError(f"The package has over {MAX_SKILL_FILES} files")
    if sum(entry.file_size for entry in entries) > MAX_SKILL_UNPACKED_BYTES:
        raise InvalidError(f"The package unpacks to over {MAX_SKILL_UNPACKED_BYTES} bytes")
    seen = set()
    for entry in entries:
        path = entry.filename
        # Whoever downloads the package may well unpack it to disk.
        if "\\" in path or {"", ".", ".."}.intersection(path.split("/")):
            raise InvalidError(f"The package's path '{path}' is not a plain relative one")
        if path in seen:
            raise InvalidError(f"The package has '{path}' twice")
        # Only these can be read up to a size. The others are expanded first and measured after.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InvalidError(f"The package's file '{path}' must be stored or deflated")
        seen.add(path)


def _read(archive: ZipFile, entry: ZipInfo) -> bytes:
    """No more than was declared, whatever the data would expand to."""
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _text(path: str, content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise InvalidError(f"{path} must be UTF-8 text") from None
