"""Sorting tables into sources and schema versions, each read through one path."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any, TypeVar

from bolster.interchange.suggest.model import Column, Part, Source, Version
from bolster.interchange.suggest.names import folded, identified, snake, words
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
    merged: dict[object, list[Part]] = {}
    for each in groups:
        first = each[0]
        like = (first.folder, first.subject[0], first.title, first.header)
        is_split = len(first.subject) > 1 and len(first.header) > 2 and not _names_itself(first)
        merged.setdefault(like if is_split else first, []).extend(each)
    return list(merged.values())


def _names_itself(part: Part) -> bool:
    """`product_colors(id, name, note)` is a list of its own, whatever stands beside it."""
    names = [words(each.label) for each in part.columns]
    return identified(names[0]) == () and {("name",), ("label",)}.intersection(names) != set()


def _is_version(part: Part, others: list[Part]) -> bool:
    own = {folded(each.label) for each in part.columns}
    theirs = {folded(each.label) for other in (others[0], others[-1]) for each in other.columns}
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
    source = Source(name_of(parts))
    own = {each.path for each in parts}
    extra = from_names(parts, source) if len(parts) > 1 or _day(parts) else []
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
    is_varied = len(alike) > _MOST_VERSIONS or len({each.roots for each in parts}) < len(alike)
    return [one_version(each, read, extra) for each in ([parts] if is_varied else alike.values())]


def one_version(parts: list[Part], read: dict[str, Any], extra: list[Column]) -> Version:
    version = Version(read, [], [file for each in parts for file in each.files])
    columns: dict[str, Column] = {}
    for part in parts:
        spelled = [loose(each.label) for each in part.columns]
        for name, column in zip(spelled, part.columns, strict=True):
            columns.setdefault(name if spelled.count(name) == 1 else column.label, column)
        version.arrays |= part.arrays
        version.doubts += part.doubts
        version.problems += part.problems
    # What is one value in some files is an array of one in the others.
    arrays = {each.label for each in version.arrays.values()}
    own = [
        each
        for each in columns.values()
        if not any(f"{each.label}.".startswith(f"{a}.") for a in arrays)
    ]
    everywhere = frozenset.intersection(*(each.header for each in parts))
    version.optional = [
        each for each in (*(c.label for c in own), *sorted(arrays)) if loose(each) not in everywhere
    ]
    taken = {folded(each.label) for each in own}
    version.columns = own + [
        replace(e, label=f"{e.label} 2") if folded(e.label) in taken else e for e in extra
    ]
    return version


def _location(parts: list[Part], others: set[str]) -> dict[str, Any]:
    first = parts[0]
    if len(parts) == 1:  # one file shows neither how names vary, nor whether a key spans files
        return {"path": first.path}
    stems = [each.base_name.removesuffix(first.suffix) for each in parts]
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
