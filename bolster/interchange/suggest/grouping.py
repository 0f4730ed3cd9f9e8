"""Sorting tables into sources and schema versions, each read through one path."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from fnmatch import fnmatchcase
from functools import reduce
from itertools import takewhile
from typing import Any, TypeVar

from bolster.interchange.suggest.model import Column, Part, Shape, Source, Version
from bolster.interchange.suggest.shapes import add_columns, merged
from bolster.model.names import folded, identified, is_dated, snake, words
from bolster.sources.raw import loose
from bolster.sql import text as sql
from bolster.vocabulary import DATE, STRING

Start = TypeVar("Start", str, list[str])
_FILE_NAME = Column("file name", "_file", False, STRING)
_SHARED_COLUMNS = 0.5
_MOST_VERSIONS = 8
_DAYS = {
    rf"\d{{4}}{mark}\d\d{mark}\d\d": (f"%Y{mark}%m{mark}%d",) for mark in ("-", "_", "[.]", "")
} | {
    rf"\d\d{mark}\d\d{mark}\d{{4}}": (f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y")
    for mark in ("-", "_", "[.]")
}


def group(parts: Sequence[Part]) -> list[list[Part]]:
    """Tables are one source if both their names and their columns are alike."""
    groups: list[list[Part]] = []
    by_name: dict[object, list[list[Part]]] = defaultdict(list)
    for part in parts:
        named = by_name[part.subject, part.title]
        found = next((each for each in named if _is_version(part, each)), None)
        if found is None:
            named.append(found := [])
            groups.append(found)
        found.append(part)
    # As `sales_north` and `sales_south`. With no word in common, `colors` and `sizes` stay apart.
    joined: dict[object, list[Part]] = {}
    for each in groups:
        first = each[0]
        like = (first.folder, first.subject[0], first.title, first.suffix, first.header)
        is_split = len(first.subject) > 1 and len(first.header) > 2 and not _names_itself(first)
        joined.setdefault(like if is_split else first, []).extend(each)
    return list(joined.values())


def _names_itself(part: Part) -> bool:
    """`product_colors(id, name, note)` is a list of its own, whatever stands beside it."""
    names = [words(each) for each in part.columns]
    return identified(names[0]) == () and {("name",), ("label",)}.intersection(names) != set()


def _is_version(part: Part, others: list[Part]) -> bool:
    # Under one name in two formats, it is most likely a copy, whose rows must not count twice.
    if any(part.stem == each.stem and part.path != each.path for each in others[-3:]):
        return False
    own = set(map(folded, part.columns))
    theirs = {folded(each) for other in (others[0], others[-1]) for each in other.columns}
    return len(own & theirs) >= _SHARED_COLUMNS * min(len(own), len(theirs))


def name_of(parts: list[Part]) -> str:
    if parts[0].title:
        return snake(words(parts[0].title))
    shared = _shared_start([list(each.subject) for each in parts])
    return snake(shared or parts[0].subject)


def source_of(parts: list[Part], strangers: set[str], pattern: str | None) -> Source:
    """`strangers` are paths that it must not read.

    `pattern` is the user's own glob, if that matches just these tables.
    """
    places: dict[object, list[Part]] = defaultdict(list)
    for part in parts:
        places[part.folder, part.suffix, repr(part.options)].append(part)
    source = Source(name_of(parts), is_snapshot=len(parts) == 1 and is_dated(parts[0].base_name))
    own = {each.path for each in parts}
    extra = from_names(parts, source) if len(parts) > 1 or source.is_snapshot else []
    for place in places.values():
        others = (own | strangers) - {each.path for each in place}
        is_whole = pattern and len(places) == 1 and pattern.endswith(place[0].suffix)
        location = {"path": pattern} if is_whole else _location(place, others)
        read = {**location, **place[0].options}
        source.versions += versions_of(place, read, [*extra, *_from_folder(place[0], parts)])
    return source


def versions_of(parts: list[Part], read: dict[str, Any], extra: list[Column]) -> list[Version]:
    alike: dict[frozenset[str], list[Part]] = defaultdict(list)
    for part in parts:
        alike[part.header].append(part)
    # So many sets of columns are no history of a schema, but records that differ.
    groups = [parts] if len(alike) > _MOST_VERSIONS else alike.values()
    return [one_version(each, read, extra, parts) for each in groups]


def one_version(
    parts: list[Part], read: dict[str, Any], extra: list[Column], every: list[Part]
) -> Version:
    """A column has the shape that it has in `every` part, so that it gives the same fields."""
    version = Version(read, [], [file for each in parts for file in each.files])
    for part in parts:
        version.has_points &= part.has_points
        version.doubts += part.doubts
        version.problems += part.problems
    own, anywhere = _by_column(parts), _by_column(every)
    taken = [name.lower() for part in parts for name in part.columns]
    for key, found in own.items():
        shape = reduce(merged, (shape for _, shape in anywhere[key]))
        add_columns(version, found[0][0], shape, [shape for _, shape in found], taken)
    names = {folded(each.label) for each in version.columns}
    version.columns += (
        replace(e, label=f"{e.label} 2") if folded(e.label) in names else e for e in extra
    )
    return version


def _by_column(parts: list[Part]) -> dict[str, list[tuple[str, Shape]]]:
    """Each column's name and shape in each part. Spelling counts only where it tells two apart."""
    found = defaultdict(list)
    for part in parts:
        spellings = Counter(map(loose, part.columns))
        for name, shape in part.columns.items():
            found[loose(name) if spellings[loose(name)] == 1 else name].append((name, shape))
    return found


def _location(parts: list[Part], others: set[str]) -> dict[str, Any]:
    first = parts[0]
    if len(parts) == 1:  # one file shows neither how names vary, nor whether a key spans files
        return {"path": first.path}
    stems = [os.path.basename(each.stem) for each in parts]
    # Digits that the names share so far, such as a year, will differ in later ones.
    start = re.sub(r"(?s)\d.*", "", _shared_start(stems))
    start = (
        start
        if all(not each[len(start) :][:1].isalpha() for each in stems)
        else re.sub(r"[^\W_]*$", "", start)
    )
    numbered = all(each[len(start) :][:1].isdigit() for each in stems)
    pattern = f"{glob.escape(start)}{'[0-9]' * numbered}*{first.suffix}"
    beside = (os.path.basename(each) for each in others if os.path.dirname(each) == first.folder)
    excluded = sorted(glob.escape(each) for each in beside if fnmatchcase(each, pattern))
    return {"path": f"{first.folder}/{pattern}", **({"exclude": excluded} if excluded else {})}


def from_names(parts: list[Part], source: Source) -> list[Column]:
    """What only the files' names tell: a day, or else the name itself."""
    day = _day(parts)
    days = {re.sub(day[0], "", each.base_name) for each in parts} if day else set()
    name = [] if len(days) == 1 else [_FILE_NAME]
    if day is None:
        return name
    pattern, formats = day
    if len(formats) > 1:
        source.doubts.append("No file's name tells day from month, so the name is kept as text.")
        return [_FILE_NAME]
    text = f"regexp_extract(_file, {sql.string(pattern)})"
    value = f"CAST(strptime({text}, {sql.string(formats[0])}) AS DATE)"
    return [Column("file date", value, False, DATE), *name]


def _day(parts: list[Part]) -> tuple[str, list[str]] | None:
    """The pattern of a day that is in every name, and the formats that read all of them."""

    def reads(text: str, format: str) -> bool:
        try:
            return 1900 <= datetime.strptime(text, format).year < 2200
        except ValueError:
            return False

    for pattern, formats in _DAYS.items():
        found = [re.search(pattern, each.base_name) for each in parts]
        plain = (each.replace("[.]", ".") for each in formats)
        if fitting := [f for f in plain if all(each and reads(each[0], f) for each in found)]:
            return pattern, fitting
    return None


def _from_folder(part: Part, parts: list[Part]) -> list[Column]:
    """What only its folder tells, as `year=2024` does."""
    pairs = [each.split("=", 1) for each in part.folder.split("/") if "=" in each]
    folders = [each.folder for each in parts]
    if not pairs and len(set(folders)) > 1:
        start = _shared_start([each.split("/") for each in folders])
        pairs = [["folder", "/".join(part.folder.split("/")[len(start) :]) or "."]]
    return [Column(name, sql.string(value), False) for name, value in pairs]


def _shared_start(sequences: Sequence[Start]) -> Start:
    first, places = sequences[0], zip(*sequences, strict=False)
    return first[: sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, places))]
