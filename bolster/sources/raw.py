"""What every reader gives: a file's columns as they are, before any is parsed."""

import io
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from bolster.engines.duck import Session
from bolster.errors import SourceError
from bolster.model.wrapper import Wrapper
from bolster.sources.archives import is_packed, open_bytes
from bolster.sources.files import FileVersion
from bolster.sources.problems import Problem
from bolster.sql import text as sql


@dataclass(frozen=True)
class Reading:
    """One wrapper reading one file, with a connection and a folder that last as long."""

    wrapper: Wrapper
    file: FileVersion
    session: Session
    scratch: Path
    forms: Mapping[str, str] = field(default_factory=dict)  # that the other files settle
    advanced: Callable[[float], None] = lambda share: None  # told how much of the file is done

    def text(self, newline: str | None = "") -> AbstractContextManager[TextIO]:
        return open_text(self.wrapper, self.file, newline)

    def copy(self, stream: TextIO) -> Path:
        """The rest of the stream as a UTF-8 file, for the engine to read."""
        with open(self.scratch / "text", "w", encoding="utf-8", newline="") as out:
            shutil.copyfileobj(stream, out, 1 << 20)
        return self.scratch / "text"

    def unpacked(self) -> str:
        """The path of the file's own bytes, for a reader that must move about in them."""
        if not is_packed(self.file):
            return self.file.path
        with open_bytes(self.file) as stream, open(self.scratch / "unpacked", "wb") as out:
            shutil.copyfileobj(stream, out, 1 << 20)
        return out.name


@contextmanager
def open_text(wrapper: Wrapper, file: FileVersion, newline: str | None = "") -> Iterator[TextIO]:
    encoding = wrapper.declaration.read.encoding
    is_utf8 = re.fullmatch("utf.?8", encoding, re.IGNORECASE)
    with open_bytes(file) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding, newline=newline)


def escaped(path: str) -> str:
    """The engine reads every path as a glob."""
    return re.sub(r"[*?\[]", r"[\g<0>]", path)


def engine_path(path: str) -> str:
    return sql.string(escaped(path))


@dataclass(frozen=True, slots=True)
class Header:
    names: tuple[str, ...]
    empty: bool = False  # it has no rows, so that its columns do not matter
    lacking: tuple[str, ...] = ()  # the wrapper's required nested fields that no record has


@dataclass(frozen=True, slots=True)
class RawColumn:
    sql: str
    type: str = "VARCHAR"
    untyped: bool = False  # text that may stand for a number or a date, as in CSV
    json_type: str | None = None  # an expression for the JSON type of each value
    json: tuple[str, str] | None = None  # its text and type as extracted, to reach into it
    plainly: str | None = None  # a datatype of which each value is known to be a plain spelling


@dataclass(frozen=True)
class Raw:
    """`source` has the `columns`, by the wrapper's names for them, and ROW_COLUMN and FILE_COLUMN.

    A file that is read `in_place` has there the items that select those from read_parquet.
    """

    header: Header
    source: str
    columns: dict[str, RawColumn]
    problems: list[Problem] = field(default_factory=list)
    in_place: tuple[str, ...] | None = None
    has_points: bool = True  # where nothing says otherwise, 1.234 has a decimal point
    sample: str | None = None  # the first rows, of a source that is too large to hold
    is_numbered: bool = False  # ROW_COLUMN is an event's offset, which the staged rows keep
    share: float = 1  # of the file, that the sample has
    rank: Callable[[int], int] = int  # a row's place from 0, where ROW_COLUMN only orders them


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """A column's name, whatever its letter case and spacing."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def locate(wanted: Iterable[str], names: tuple[str, ...]) -> dict[str, int]:
    """The position of each wanted column that is there. The exact name goes before a loose one."""
    positions: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        positions.setdefault(loose(name), []).append(i)
    found = {}
    for name in wanted:
        near = positions.get(loose(name), [])
        options = [i for i in near if names[i] == name] or near
        if len(options) > 1:
            raise SourceError(
                f"it has {len(options)} columns named '{name}'", "Rename all but one."
            )
        if options:
            found[name] = options[0]
    return found
