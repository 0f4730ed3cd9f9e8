"""Solutions as a Parquet file, laid out for the way in which they will be read."""

import os
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bolster.engines import watch
from bolster.engines.duck import Session
from bolster.errors import DiskFull, EngineError, StateError
from bolster.model.datatypes import MAX_DIGITS
from bolster.model.terms import Var
from bolster.sources.files import current_stamp
from bolster.sources.parquet_files import read_parquet
from bolster.sql import text as sql
from bolster.sql.relation import Relation
from bolster.sql.spelling import FAST_DIGITS
from bolster.sql.stored import columns_for
from bolster.sql.terms import Term
from bolster.tuning.costs.estimator import DICTIONARY_SIZE
from bolster.tuning.costs.metrics import GROUP_ROWS
from bolster.tuning.views.manifest import Stored

_DRAFT_ROOM = 3  # times the limit, since a draft is neither sorted nor well compressed
_SPILL_ROOM, _LEAST_SPILL_ROOM = 20, 2**28  # times the limit, and bytes, for joins and groups
_SMALL = 2**20  # bytes
_GROUPS = f"ROW_GROUP_SIZE {GROUP_ROWS}, DICTIONARY_SIZE_LIMIT {DICTIONARY_SIZE}"
# A filter skips pages by their index. Small row groups would each cost to open, and a dictionary.
_SKIPPED = f"{_GROUPS}, WRITE_PAGE_INDEX true, DATA_PAGE_SIZE_LIMIT {2**14}"
_SCANNED = f"{_GROUPS}, DATA_PAGE_SIZE_LIMIT {2**17}"  # a page is unpacked within the cache
_NICENESS = 10
_WIDE = f"DECIMAL({MAX_DIGITS}, "


class TooBig(Exception):
    def __init__(self, size: int) -> None:
        super().__init__(f"it takes at least {size:,} bytes")
        self.bytes = size


class Stopped(Exception):
    """Whoever asked for the build has called it off."""


@dataclass(frozen=True)
class Written:
    layout: tuple[Stored, ...]
    rows: int
    format: str
    parts: Mapping[str, int] = field(default_factory=dict)  # see Entry


@dataclass(frozen=True)
class Writer:
    session: Session
    scratch: Path  # where the engine spills, and the draft goes
    max_bytes: int
    should_stop: Callable[[], bool]
    background: bool  # the engine then has one thread, which leaves the processor to others

    def write(self, relation: Relation, order: Sequence[Var], path: Path) -> Written:
        """In two passes. The first streams, so that a result far too large ends early."""
        terms, types, items = columns_for(relation)
        draft, streams = self.scratch / "draft", f"PRESERVE_ORDER {not order}"
        limit = self.max_bytes * _DRAFT_ROOM + _SMALL
        rows = self._copy(relation.select(items), draft, f"COMPRESSION lz4, {streams}", limit)
        source = read_parquet([str(draft)])
        keys = ", ".join(column for variable in order for column in terms[variable].columns())
        select = f"SELECT {', '.join(self._narrowed(types, source)) or 1} FROM {source}"
        layout = _SKIPPED if keys else _SCANNED
        codec = self._fitted(select + (keys and f" ORDER BY {keys}"), path, layout)
        return Written(layout_of(terms, source, self.session.row), rows, f"parquet, {codec}")

    def _fitted(self, select: str, path: Path, layout: str) -> str:
        """Gives the codec: the one that is quicker to read, unless only the other has room."""
        try:
            self._copy(select, path, f"COMPRESSION lz4, {layout}", self.max_bytes)
            return "lz4"
        except TooBig:
            if self.max_bytes < _SMALL:  # where the codec makes little difference
                raise
        path.unlink(missing_ok=True)
        self._copy(select, path, f"COMPRESSION zstd, {layout}", self.max_bytes)
        return "zstd"

    def _narrowed(self, types: dict[str, str], source: str) -> Iterator[str]:
        """A sum's kind has room for any number of rows. Most fit in 64 bits, and add faster so."""
        for name, sql_type in types.items():
            scale = int(sql_type[len(_WIDE) : -1]) if sql_type.startswith(_WIDE) else MAX_DIGITS
            room = FAST_DIGITS - 1 - scale
            fits = f"SELECT coalesce(max(abs({name})), 0) < {10 ** max(room, 0)} FROM {source}"
            if room > 0 and self.session.row(fits)[0]:
                yield f"{sql.cast(name, f'DECIMAL({FAST_DIGITS}, {scale})')} AS {name}"
            else:
                yield name

    def _copy(self, select: str, path: Path, options: str, limit: int) -> int:
        options = f"FORMAT parquet, PARQUET_VERSION v2, USE_TMP_FILE false, {options}"
        statement = f"COPY ({select}) TO {sql.string(str(path))} ({options})"

        most_spilled, reached = max(_SPILL_ROOM * self.max_bytes, _LEAST_SPILL_ROOM), 0.0

        def copy() -> int:
            # A thread of its own, since none can get its priority back.
            with ThreadPoolExecutor(1, initializer=_give_way if self.background else None) as own:
                return int(own.submit(self.session.row, statement).result()[0])

        def is_too_big() -> bool:
            nonlocal reached  # the largest share so far of any limit
            spilled = sum(map(_size, self.scratch.glob("tmp/*/*")))
            reached = max(reached, _size(path) / max(limit, 1), spilled / most_spilled)
            return reached > 1

        rows, token = None, watch.abandoned.set(lambda: is_too_big() or self.should_stop())
        try:
            with suppress(watch.Stopped):
                rows = None if self.should_stop() else self.session.supervise(copy)
        except EngineError as error:
            if isinstance(error, DiskFull) or path.name not in error.cause:
                raise
            # As the engine's error, it would be taken for damage to the sources' staged files.
            raise unwritable(path.parent, error.cause.rpartition(": ")[2]) from error
        finally:
            watch.abandoned.reset(token)
        if is_too_big():
            raise TooBig(max(round(reached * self.max_bytes), self.max_bytes + 1))
        if rows is None:
            raise Stopped
        return rows


def layout_of(
    terms: Mapping[Var, Term], source: str, row: Callable[[str], tuple[Any, ...]]
) -> tuple[Stored, ...]:
    """What turns out to be bound in every row needs no guards when it is rolled up."""
    tests = (f"count(*) = count_if({term.bound()})" for term in terms.values())
    bound = row(f"SELECT {', '.join(tests)} FROM {source}")
    return tuple(
        Stored(variable, tuple(term.parts.items()), term.certain or bool(is_bound))
        for (variable, term), is_bound in zip(terms.items(), bound, strict=True)
    )


def unwritable(folder: Path, reason: str | None) -> StateError:
    remedy = "Make the folder writable."
    return StateError(f"It cannot be written: {reason}", remedy, file=str(folder))


def _size(path: Path) -> int:
    return stamp[1] if (stamp := current_stamp(path)) else 0


def _give_way() -> None:
    """Only Linux has a priority for each thread. Elsewhere this would lower the whole process."""
    if hasattr(os, "SCHED_IDLE"):
        with suppress(OSError):
            own = threading.get_native_id()
            os.setpriority(os.PRIO_PROCESS, own, os.getpriority(os.PRIO_PROCESS, own) + _NICENESS)


def checksum_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_SMALL):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
