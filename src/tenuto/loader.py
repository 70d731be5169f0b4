"""Finding users' functions and agents in their modules and files, for a server or a worker."""

import importlib
import importlib.machinery
import importlib.util
import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from tenuto.handlers.functions import MARK, Function, described
from tenuto.model.codec import Json
from tenuto.model.errors import InvalidError


class Declared(ABC):
    """An agent that is written in Python."""

    name: str

    @abstractmethod
    def config(self) -> Json: ...

    @abstractmethod
    def functions(self) -> dict[str, Function]: ...

    @abstractmethod
    def task_defs(self) -> list[Json]:
        """The limits of its models, and of those of the agents below it."""


class DeclaredWorkflow(ABC):
    """A workflow that is written in Python."""

    name: str
    version: int

    @abstractmethod
    def definition(self) -> Json: ...

    @abstractmethod
    def functions(self) -> dict[str, Function]: ...

    @abstractmethod
    def uses(self) -> "list[Declared | DeclaredWorkflow]":
        """The agents and workflows that its code names, at any depth."""


Source = str | Path | ModuleType | Declared | DeclaredWorkflow | Callable[..., Any]
Workers = str | Path | Iterable[Source]


def sources_in(workers: Workers) -> list[Source]:
    return [workers] if isinstance(workers, str | Path) else list(workers)


def distinct(task_defs: Iterable[Json]) -> list[Json]:
    """A model has one set of limits, however many agents call it."""
    found: dict[str, Json] = {}
    for task_def in task_defs:
        if found.setdefault(task_def["name"], task_def) != task_def:
            raise InvalidError(f"The model '{task_def['name']}' is given two different limits")
    return list(found.values())


def task_defs_of(agents: Iterable[Declared]) -> list[Json]:
    return distinct(task_def for agent in agents for task_def in agent.task_defs())


def load_workers(sources: Workers) -> dict[str, Function]:
    """Functions by name. A source is a dotted name, a .py file's path, a module or a function."""
    loaded: dict[str, Function] = {}
    for source in sources_in(sources):
        for found in _functions_in(source):
            first = loaded.setdefault(found.name, found).function
            if first != found.function:  # one function may well be imported by two modules
                raise InvalidError(
                    f"Two workers are named '{found.name}': "
                    f"{_full_name(first)} and {_full_name(found.function)}"
                )
    return loaded


def _full_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"


def load_agents(sources: Workers) -> list[Declared]:
    """The agents among the sources, and among the globals of their modules."""
    loaded: dict[str, Declared] = {}
    for source in sources_in(sources):
        for agent in filter(_is_agent, _contents(source)):
            if loaded.setdefault(agent.name, agent).config() != agent.config():
                raise InvalidError(f"Two different agents are named '{agent.name}'")
    return list(loaded.values())


def load_workflows(sources: Workers) -> list[DeclaredWorkflow]:
    found = (item for source in sources_in(sources) for item in _contents(source))
    return list(dict.fromkeys(filter(_is_workflow, found)))


def _functions_in(source: Source) -> Iterator[Function]:
    for item in _contents(source):
        is_declared = _is_agent(item) or _is_workflow(item)
        yield from item.functions().values() if is_declared else [Function(item)]


def _is_workflow(item: object) -> bool:
    return issubclass(type(item), DeclaredWorkflow)


def _is_agent(item: object) -> bool:
    return issubclass(type(item), Declared)  # `isinstance` would wake a lazy proxy


def _contents(source: Source) -> list[Any]:
    own = _own_contents(source)
    return [*own, *(used for item in filter(_is_workflow, own) for used in item.uses())]


def _own_contents(source: Source) -> list[Any]:
    if callable(source) or isinstance(source, Declared | DeclaredWorkflow):
        return [source]
    module = source if isinstance(source, ModuleType) else import_source(source)
    # A static look-up, because a lazy proxy among the module's globals would act on any other.
    found = [
        item
        for item in vars(module).values()
        if _is_agent(item) or _is_workflow(item) or inspect.getattr_static(item, MARK, None)
    ]
    if not found:
        name = source if isinstance(source, str | Path) else module.__name__
        raise InvalidError(
            f"'{name}' has no function marked with @worker, and no Agent or workflow"
        )
    return found


def import_source(source: str | Path) -> ModuleType:
    try:
        if isinstance(source, Path) and source.suffix != ".py":
            raise ValueError("a path must be that of a .py file")
        if isinstance(source, Path) or source.endswith(".py"):
            return _import_file(Path(source).resolve(strict=True))
        _make_importable(Path.cwd())
        return importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InvalidError(f"Cannot import '{source}': {described(error)}") from error


def _import_file(path: Path) -> ModuleType:
    """The module is named after its file, unless that name already means another module."""
    _make_importable(path.parent)  # as for a script, its neighbours can be imported
    named = None if "." in path.stem else importlib.machinery.PathFinder.find_spec(path.stem)
    taken = sys.modules.get(path.stem)
    origin = getattr(taken, "__file__", None) if taken else named and named.origin
    name = path.stem if origin == str(path) else str(path.with_suffix(""))
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _make_importable(directory: Path) -> None:
    """It goes last, so that a user's `email.py` cannot replace the module that we rely on."""
    if str(directory) not in sys.path:
        sys.path.append(str(directory))
    importlib.invalidate_caches()
