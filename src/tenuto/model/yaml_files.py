"""YAML as another way to write JSON.

PyYAML alone would read `no` as false, `12:30` as 750 and `0123` as 83. Here a bare word is a
number, a boolean or null only if it looks like one, and a key is always text.
"""

import re
from functools import cache
from typing import Any

import yaml

from tenuto.model.codec import storable
from tenuto.model.errors import InvalidError
from tenuto.model.limits import MAX_BODY_BYTES

_TAG = "tag:yaml.org,2002:"
_WHOLE = r"[-+]?(0|[1-9][0-9]*)"
_BARE_WORDS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": _WHOLE,
    "float": rf"({_WHOLE}(\.[0-9]*)?|[-+]?\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
_JSON_TAGS = {_TAG + kind for kind in (*_BARE_WORDS, "str", "seq", "map")}


class _Loader(yaml.SafeLoader):
    unique_keys = True
    yaml_implicit_resolvers = {
        None: [(_TAG + kind, re.compile(rf"({word})\Z")) for kind, word in _BARE_WORDS.items()]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for index, (key, value) in enumerate(node.value):
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal(key, "A key must be text. Put quotes around text that has { or [")
            if self.unique_keys and key.value in seen:
                raise _refusal(key, f"The key '{key.value}' is given twice")
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                node.value[index] = yaml.ScalarNode(_TAG + "str", key.value), value
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        if _unfolded_size(node) > MAX_BODY_BYTES:
            raise InvalidError(f"With its aliases spelled out, it is over {MAX_BODY_BYTES} bytes")
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag not in _JSON_TAGS:
            raise _refusal(node, f"JSON has nothing like {node.tag}. Put quotes around text")
        return super().construct_object(node, deep)


class _LastKeyWins(_Loader):
    unique_keys = False


def parse_yaml(content: bytes, unique_keys: bool = True) -> list[Any]:
    """Each document that is not empty. A file by a third party may repeat a key, as JSON may."""
    loader = _Loader if unique_keys else _LastKeyWins
    try:
        return [storable(each) for each in yaml.load_all(content, loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        cause += f": {_place(error.problem_mark)}"
        if ":\N{NO-BREAK SPACE}".encode() in content:  # nobody could see this in an editor
            cause += ". A no-break space follows a colon: replace it with a plain space"
        raise InvalidError(f"Malformed YAML: {cause}") from error
    except yaml.reader.ReaderError as error:
        cause = f"{error.reason} at position {error.position}"
        raise InvalidError(f"Malformed YAML: {cause}. Save it as plain UTF-8 text") from error
    except (ValueError, LookupError) as error:  # a value that belies its tag, as in `!!int many`
        raise InvalidError(f"Malformed YAML: {error}") from error
    except RecursionError as error:
        raise InvalidError("YAML is nested too deeply, or an alias holds itself") from error


def _unfolded_size(root: yaml.Node) -> int:
    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(size(key) + size(value) for key, value in node.value)
        if isinstance(node, yaml.SequenceNode):
            return 1 + sum(map(size, node.value))
        return 1 + len(node.value)

    return size(root)


def _refusal(node: yaml.Node, cause: str) -> InvalidError:
    return InvalidError(f"{_place(node.start_mark)}: {cause}")


def _place(mark: Any) -> str:
    return f"line {mark.line + 1} column {mark.column + 1}"
