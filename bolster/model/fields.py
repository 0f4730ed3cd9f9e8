"""A nested field is a column whose name has dots: `address.city`, or `a."b.c"`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

_SEGMENT = r'"(?:[^"]|"")+"|[^."]+'


def dotted(segments: Iterable[str]) -> str:
    return ".".join(
        '"' + each.replace('"', '""') + '"' if re.search(r'[."]', each) else each
        for each in segments
    )


def name_of(path: Sequence[str]) -> str:
    """A column that is no field goes by its name as it is."""
    return dotted(path) if len(path) > 1 else path[0]


@lru_cache(maxsize=4096)
def segments(name: str) -> tuple[str, ...]:
    """A name that is no path, such as `Amount (ex.)."`, is one segment."""
    if "." not in name or not re.fullmatch(rf"(?:{_SEGMENT})(?:\.(?:{_SEGMENT}))*", name):
        return (name,)
    return tuple(map(unquoted, re.findall(_SEGMENT, name)))


def unquoted(segment: str) -> str:
    return segment[1:-1].replace('""', '"') if segment.startswith('"') else segment


def root_of(name: str) -> str:
    return segments(name)[0]


def path_through(column: str, entries: Mapping[str, str]) -> tuple[str, ...]:
    """From the record down, given the column that each entry of `unnest` starts from."""
    root, *fields = segments(column)
    outer = {name: each for name, each in entries.items() if name != root}
    return (*(path_through(entries[root], outer) if root in entries else (root,)), *fields)
