"""Plans and kinds as JSON. Only the classes that are listed can be read back."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from bolster.algebra import nodes
from bolster.model import kinds, templates, terms

_CLASSES = {
    name: value
    for module in (nodes, kinds, templates, terms)
    for name, value in vars(module).items()
    if isinstance(value, type) and is_dataclass(value)
}


def encoded(value: Any) -> Any:
    """Sets are sorted, so that equal values give equal text in every process."""
    if is_dataclass(value):
        members = (getattr(value, each.name) for each in fields(value) if each.init)
        return [type(value).__name__, *map(encoded, members)]
    if isinstance(value, Mapping):
        return {key: encoded(each) for key, each in value.items()}
    if isinstance(value, frozenset):
        return ["frozenset", *sorted(map(encoded, value), key=json.dumps)]
    return ["tuple", *map(encoded, value)] if isinstance(value, tuple) else value


def decoded(data: Any, more: Iterable[type] = ()) -> Any:
    classes = _CLASSES | {each.__name__: each for each in more}

    def read(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: read(each) for key, each in part.items()}
        if not isinstance(part, list):
            return part
        name, members = part[0], map(read, part[1:])
        return tuple(members) if name == "tuple" else classes[name](*members)

    return read(data)
