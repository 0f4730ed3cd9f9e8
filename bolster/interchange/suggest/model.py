"""What is found out about the data. Each step of a suggestion fills in more."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bolster.model.names import noun, subject
from bolster.sources.files import FileVersion
from bolster.sources.raw import loose
from bolster.vocabulary import STRING


@dataclass(frozen=True)
class Column:
    """One value of a row, as one schema version gives it."""

    label: str
    expression: str
    plain: bool = True  # it is the source's column `label`, so that `columns` can give it rules
    datatype: str | None = None  # where the source settles it
    array: str | None = None  # the entry of `unnest` whose elements have it


@dataclass(frozen=True)
class Array:
    """An entry of `unnest`."""

    title: str
    expression: str
    within: str | None  # the entry whose elements have it


@dataclass(frozen=True)
class Shape:
    """Of all the values in one place. With nothing set, there are none."""

    is_plain: bool = False
    fields: dict[str, "Shape"] = field(default_factory=dict)
    items: "Shape | None" = None  # of an array or a map
    is_map: bool = False
    is_xml: bool = False  # an element with fields may have text too
    is_mixed: bool = False  # no one set of columns reads all its values


@dataclass(eq=False)
class Part:
    """One table: a file, a member of an archive, a sheet, or a list of records."""

    path: str  # as a wrapper would write it
    files: list[FileVersion]
    options: dict[str, Any]  # the other keys of `read`
    columns: dict[str, Shape] = field(default_factory=dict)
    has_points: bool = True  # its format suggests that `1.234` is a fraction
    title: str = ""  # of the sheet or list, where the file has several
    doubts: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def base_name(self) -> str:
        return os.path.basename(self.path)

    @property
    def suffix(self) -> str:
        found = re.search(r"(?i)\.[a-z]\w*(\.(gz|bz2|xz))?$", self.base_name)
        return found[0] if found else ""

    @property
    def stem(self) -> str:
        """Its path without its suffix."""
        return self.path.removesuffix(self.suffix)

    @property
    def subject(self) -> tuple[str, ...]:
        return subject(self.folder, os.path.basename(self.stem))

    @property
    def header(self) -> frozenset[str]:
        return frozenset(map(loose, self.columns))


@dataclass(eq=False)
class Version:
    """What one wrapper will read."""

    read: dict[str, Any]
    columns: list[Column]
    files: list[FileVersion] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    has_points: bool = True
    optional: list[str] = field(default_factory=list)  # columns that only some files have
    copy: Path | None = None  # of a database's table, as Parquet
    rows: int | None = None
    problems: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Field:
    """One value of a row, under whatever name each version has for it."""

    label: str
    words: tuple[str, ...]
    columns: dict[Version, Column]
    sql: str = ""  # its column in the source's table
    datatype: str | None = None  # None if it has no values to tell by
    rules: dict[str, Any] = field(default_factory=dict)
    complete: bool = False  # every row has a value
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Link:
    """A foreign key. Its fields are in the order of the target's key."""

    fields: tuple[Field, ...]
    target: "Source"


@dataclass(frozen=True)
class Reference:
    """A foreign key as a database declares it, which need not be to the target's key."""

    columns: tuple[str, ...]
    target: "Source"
    referenced: tuple[str, ...]


@dataclass(eq=False)
class Source:
    """Rows of one kind: a table, the elements of an array, or a class that is registered."""

    name: str
    versions: list[Version] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    table: str = ""  # the engine's table of its values, as text; none if they were not read
    rows: int = 0
    key: tuple[Field, ...] = ()
    key_doubt: str | None = None
    links: list[Link] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    children: list["Source"] = field(default_factory=list)  # one for each array
    array: str | None = None  # its entry of `unnest`, if it is one
    doubts: list[str] = field(default_factory=list)
    declared: bool = False  # its key is given, by a database or by the ontology
    continues: str | None = None  # the registered source that it is a new version of
    is_snapshot: bool = False  # it is one file with a date in its name, so others may follow
    iri: str = ""  # of its class
    features: dict[Field, str] = field(default_factory=dict)
    referrers: frozenset[str] = frozenset()  # the classes that registered wrappers link to it

    @property
    def noun(self) -> tuple[str, ...]:
        return noun(self.name)

    @property
    def is_scalars(self) -> bool:
        """It is an array of texts, and so features of its row. Equal numbers must each count."""
        labels = [each.label for each in self.fields if each.datatype in (STRING, None)]
        return labels == [self.array] and len(self.fields) == 1

    def with_arrays(self) -> list["Source"]:
        return [self, *(each for child in self.children for each in child.with_arrays())]


def listed(fields: tuple[Field, ...]) -> str:
    return " and ".join(each.label for each in fields)
