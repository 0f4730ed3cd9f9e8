"""Finding the lists of records within a JSON or XML document."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

from bolster.errors import EngineError
from bolster.interchange.suggest.model import Shape
from bolster.interchange.suggest.shapes import shape_of
from bolster.model.names import words
from bolster.sources.archives import open_bytes
from bolster.sources.raw import Reading, engine_path

_LARGEST_RECORD = 2**23  # bytes
_PEEK = 2**16
# What documents say about themselves.
_ABOUT = re.compile(
    r"\b(meta(data)?|info|links?|pag(e|es|ing|ination)|next|prev(ious)?|cursor|count|total|offset|limit|more"
    r"|status|success|ok|errors?|version|schema|generated|exported|crs|bbox)\b|^(type|object)$"
)


@dataclass(frozen=True)
class Records:
    path: str | None  # as read.records; None where the default finds them
    title: str = ""  # where the document has several lists
    doubt: str | None = None


def _chosen(
    lists: dict[str, str], beside: list[str], is_envelope: bool, whole: str | None
) -> list[Records]:
    """A document that has values of its own beside its lists is itself the record."""
    own = [each for each in beside if not _ABOUT.search(" ".join(words(each)))]
    if not lists or (own and not is_envelope):
        return [Records(whole)]
    doubt = (
        f"Beside the records there is {', '.join(beside[:10])}, which is left out."
        if beside
        else None
    )
    return [Records(path, title * (len(lists) > 1), doubt) for path, title in lists.items()]


def in_json(reading: Reading, is_page: bool) -> list[Records]:
    with reading.text() as stream:
        if not stream.read(_PEEK).lstrip().startswith("{"):
            return [Records(None)]
    with reading.text() as stream:
        size = (copy := reading.copy(stream)).stat().st_size
    documents = f"""read_json_objects({engine_path(str(copy))}, format = 'unstructured',
        maximum_object_size = {min(size + _PEEK, 2**32 - 1)}, compression = 'uncompressed')"""
    try:
        if reading.session.row(f"SELECT count(*) FROM (FROM {documents} LIMIT 2)") != (1,):
            return [Records(None)]
    except EngineError:  # the reader explains it
        return [Records(None)]
    shape = shape_of(reading.session, f"SELECT json AS v FROM {documents}")
    found = dict(_walk((), shape))
    lists = {
        _json_path(path, each): path[-1] if path else ""
        for path, each in found.items()
        if _is_list(each)
    }
    beside = [".".join(path) for path, each in found.items() if not _is_list(each)]
    return _chosen(lists, beside, is_page or size > _LARGEST_RECORD, None)


def _walk(path: tuple[str, ...], shape: Shape) -> Iterator[tuple[tuple[str, ...], Shape]]:
    if not shape.fields:
        yield path, shape
    for key, inner in shape.fields.items():
        yield from _walk((*path, key), inner)


def _is_list(shape: Shape) -> bool:
    record = shape.items.fields["value"] if shape.items and shape.is_map else shape.items
    return bool(record and record.fields)


def _json_path(path: tuple[str, ...], shape: Shape) -> str:
    if path and all(each.isidentifier() for each in path) and not shape.is_map:
        return ".".join(path)
    return "$" + "".join(f"[{json.dumps(each, ensure_ascii=False)}]" for each in path) + "[*]"


def in_xml(reading: Reading, is_page: bool) -> list[Records]:
    """Records are the outermost elements that repeat and have parts."""
    parser = expat.ParserCreate(
        reading.wrapper.declaration.read.model_dump(exclude_unset=True).get("encoding"), " "
    )
    opened: list[tuple[str, Counter[str]]] = [("", Counter())]
    repeated: dict[str, None] = {}
    with_parts: set[str] = set()
    with_values: dict[str, None] = {}

    def start(name: str, attributes: dict[str, str]) -> None:
        parent, siblings = opened[-1]
        path = f"{parent}/{name.rpartition(' ')[2]}"
        siblings[path] += 1
        if siblings[path] == 2:
            repeated[path] = None
        with_parts.update([parent, path] if attributes else [parent])
        with_values.update((f"{path}/{each.rpartition(' ')[2]}", None) for each in attributes)
        opened.append((path, Counter()))

    def text(data: str) -> None:
        if data.strip():
            with_values[opened[-1][0]] = None

    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.EndElementHandler = lambda _: opened.pop()
    try:
        with open_bytes(reading.file) as stream:
            parser.ParseFile(stream)
    except (expat.ExpatError, LookupError, ValueError):  # the reader explains it
        return [Records(None)]
    (root,) = opened[0][1]
    children = {each for each in (*with_parts, *with_values) if each.rpartition("/")[0] == root}
    found = [
        each
        for each in (*repeated, *(children if len(children) == 1 and not repeated else ()))
        if each in with_parts
    ]
    outermost = [
        each for each in found if not each.startswith(tuple(f"{other}/" for other in found))
    ]
    inside = tuple(f"{each}/" for each in outermost)
    beside = [each[len(root) + 1 :] for each in with_values if not f"{each}/".startswith(inside)]
    lists = {each: each.rpartition("/")[2] for each in outermost}
    return _chosen(lists, beside, is_page or parser.CurrentByteIndex > _LARGEST_RECORD, root)
