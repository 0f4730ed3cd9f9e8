"""Staging: a file's attributes are computed, checked over all rows, and written as Parquet."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bolster.engines.duck import Session
from bolster.model.facts import ROW_COLUMN
from bolster.model.kinds import Native, exact
from bolster.model.views import Attribute
from bolster.sources.attributes import Attributes, Unfit
from bolster.sources.checks import Check, Value, lost_values
from bolster.sources.files import current_stamp
from bolster.sources.parquet_files import read_parquet
from bolster.sources.parse import Unsettled, whole_digits
from bolster.sources.piece import Cells, Piece, Recipe
from bolster.sources.raw import Raw, Reading
from bolster.sql import text as sql
from bolster.sql.spelling import sql_types
from bolster.vocabulary import DECIMAL, INTEGER

_NUMBERED = Recipe((("*",),))  # for a staged file that has its own ROW_COLUMN


@dataclass(frozen=True)
class Routine:
    """One statement that stages batch after batch, and fails where anything may be wrong."""

    query: str
    cells: tuple[Cells, ...]

    def run(self, session: Session) -> Piece:
        """Its rows stay in memory."""
        rows = session.table(self.query)
        if not len(rows):
            return Piece()
        cells = tuple(
            replace(each, nullable=not each.sql or rows[each.sql[0]].null_count > 0)
            for each in self.cells
        )
        return Piece(True, _NUMBERED, cells, _types(cells), rows=rows)


def routine(reading: Reading, raw: Raw, types: Mapping[str, str]) -> Routine:
    """For rows that are like the sample. It raises Unsettled if that does not tell enough."""
    return _Stager(reading, raw, types).routine()


def stage(reading: Reading, raw: Raw, types: Mapping[str, str], target: Path) -> Piece:
    """`types` are those found for the columns that declare none."""
    if raw.header.empty:
        return Piece()
    try:
        return _Stager(reading, raw, types).piece(target)
    except Unfit as unfit:
        return Piece(problems=(*raw.problems, unfit.problem(reading.file.name, None)))


@contextmanager
def _reporting(reading: Reading, draft: Path, expected: float) -> Iterator[None]:
    """Tells how far one statement has come, by the size of the file that it writes."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.2):
            size = (current_stamp(draft) or (0, 0))[1]
            reading.advanced(0.1 + 0.89 * min(size / expected, 1))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


class _Stager:
    def __init__(self, reading: Reading, raw: Raw, types: Mapping[str, str]) -> None:
        self._reading, self._raw = reading, raw
        self._problems = list(raw.problems)
        attributes = Attributes(reading, raw, types)
        self._layers, self._forms = attributes.layers, attributes.forms
        self._where: str | None = None
        if condition := attributes.filter():
            self._where = condition.sql
            self._of_whole_rows(condition.checks, None)
        if raw.is_numbered:
            self._leave_out_untimed(attributes)
        self._values: dict[Attribute, Value] = {}
        for attribute in reading.wrapper.attributes:
            try:
                self._values[attribute] = attributes.value(attribute)
            except Unfit as unfit:
                lacking = (attribute.name,)
                self._problems.append(unfit.problem(reading.file.name, lacking))

    def _of_whole_rows(self, checks: tuple[Check, ...], where: str | None) -> None:
        """A row that fails one of these is left out."""
        if self._raw.sample:
            self._layers.assumed += (
                sql.not_(sql.and_(c.failed, where or sql.TRUE)) for c in checks
            )
        elif checks:
            counts = self._layers.measure([f"count_if({c.failed})" for c in checks], where)
            for check, count in zip(checks, counts, strict=True):
                self._report(check, count, where, None)

    def _leave_out_untimed(self, attributes: Attributes) -> None:
        wrapper = self._reading.wrapper
        time, name = attributes.value(wrapper.time), wrapper.time.name
        is_bad = sql.or_(*(check.failed for check in time.checks))
        is_empty = sql.and_(sql.is_null(time.sql), sql.not_(is_bad))
        remedy = "Send a time with each event, or set on_bad_value: skip."
        empty = Check("bad_value", is_empty, "its time, ", sql.string(name), ", is empty", remedy)
        self._of_whole_rows((*time.checks, empty), self._where)
        if not self._raw.sample:
            self._where = sql.and_(self._where or sql.TRUE, sql.not_null(time.sql))

    def _columns(self) -> tuple[list[Cells], list[Cells], list[str]]:
        """Each attribute as it is computed and as it is stored, and the items that do that."""
        computed = [self._cells(attribute) for attribute in self._reading.wrapper.attributes]
        stored = [replace(each, sql=_names(i, each)) for i, each in enumerate(computed)]
        items = list[str]()
        for i, each in enumerate(computed):
            typed = map(sql.cast, each.sql, sql_types(each.kind) if each.kind else ())
            items += map("{} AS {}".format, typed, _names(i, each))
        return computed, stored, items

    def routine(self) -> Routine:
        if self._problems:
            raise Unsettled
        _, stored, items = self._columns()
        failed = sql.or_(*(check.failed for check in self._checks()))
        belied = map(sql.not_, self._layers.assumed)
        wrong = sql.or_(*belied, sql.and_(self._where or sql.TRUE, failed))
        number = sql.when(self._where or sql.TRUE, ROW_COLUMN)
        items.append(f"if({wrong}, error('unlike the sample'), {number}) AS {ROW_COLUMN}")
        query = self._layers.select(items)
        kept = f"FROM ({query}) WHERE {sql.not_null(ROW_COLUMN)}" if self._where else query
        return Routine(kept, tuple(stored))

    def piece(self, target: Path) -> Piece:
        computed, stored, values = self._columns()
        checks = self._checks()
        items = [*(f"{check.failed} AS failed{i}" for i, check in enumerate(checks)), *values]
        items += [ROW_COLUMN] if self._raw.is_numbered else []
        if self._raw.sample:
            return self._in_one_pass(items, stored, checks, target)
        self._reading.advanced(0.7)
        rows = f"({self._layers.select(items or ['1 AS nothing'], self._where)})"
        draft = self._reading.scratch / "out"  # under its own name only once it is whole
        if self._raw.in_place is None:
            # The checks are written too, so that each value is parsed only once.
            self._reading.session.rows(f"COPY {rows} TO {sql.string(str(draft))} (FORMAT parquet)")
            rows = read_parquet([str(draft)])
        total, present = self._count(rows, stored, checks)
        cells = tuple(
            replace(each, nullable=count < total) if count else Cells()
            for each, count in zip(computed if self._raw.in_place else stored, present, strict=True)
        )
        piece = Piece(cells=cells, problems=tuple(self._problems), forms=self._forms)
        if not total:
            return piece
        if self._raw.in_place:
            return self._in_place(piece, self._raw.in_place)
        draft.replace(target)
        recipe = _NUMBERED if self._raw.is_numbered else None
        return replace(piece, staged=True, in_place=recipe, types=_types(cells))

    def _in_one_pass(
        self, items: list[str], stored: list[Cells], checks: dict[Check, list[str]], target: Path
    ) -> Piece:
        """Stops at the first row that belies what the sample showed."""
        session, scratch = self._reading.session, self._reading.scratch
        belied = sql.or_(*map(sql.not_, self._layers.assumed))
        items = [*items, f"if({belied}, error('unlike the first rows'), NULL) AS belied"]
        recipe, draft, trial = self._layers.recipe(items), scratch / "out", scratch / "trial"

        def write(source: str, path: Path) -> None:
            rows = recipe.select(items, source)
            session.rows(f"COPY ({rows}) TO {sql.string(str(path))} (FORMAT parquet)")

        write(str(self._raw.sample), trial)
        with _reporting(self._reading, draft, trial.stat().st_size / (self._raw.share or 1)):
            write(self._raw.source, draft)
        rows = read_parquet([str(draft)])
        total, present = self._count(rows, stored, checks)
        cells = tuple(
            replace(self._narrowed(each, rows), nullable=count < total) if count else Cells()
            for each, count in zip(stored, present, strict=True)
        )
        draft.replace(target)
        types = _types(stored)
        return Piece(bool(total), None, cells, types, tuple(self._problems), forms=self._forms)

    def _narrowed(self, cells: Cells, rows: str) -> Cells:
        kind, value = cells.kind, cells.sql[0]
        if not (isinstance(kind, Native) and kind.datatype in (INTEGER, DECIMAL)):
            return cells
        ends = self._reading.session.row(f"SELECT min({value}), max({value}) FROM {rows}")
        return replace(cells, kind=exact(kind.datatype, whole_digits(ends), kind.scale))

    def _cells(self, attribute: Attribute) -> Cells:
        parsed = self._values[attribute].parsed if attribute in self._values else None
        return Cells(parsed.kind, parsed.columns) if parsed else Cells()

    def _checks(self) -> dict[Check, list[str]]:
        """Each with the attributes that lack a value where it fails."""
        pairs = [(a, check) for a, value in self._values.items() for check in value.checks]
        for node in self._reading.wrapper.keyed:
            pairs += lost_values(node, self._values)
        affected = defaultdict(list)
        for attribute, check in pairs:
            affected[check].append(attribute.name)
        return affected

    def _count(
        self, rows: str, stored: list[Cells], checks: dict[Check, list[str]]
    ) -> tuple[int, list[int]]:
        """The number of rows, and of each attribute's values. Failed checks are reported."""
        values = [f"count({each.sql[0]})" if each.sql else "0" for each in stored]
        failures = [f"count_if(failed{i})" for i in range(len(checks))]
        aggregates = ", ".join(["count(*)", *values, *failures])
        total, *counts = self._reading.session.row(f"SELECT {aggregates} FROM {rows}")
        for (check, names), count in zip(checks.items(), counts[len(values) :], strict=True):
            self._report(check, count, self._where, tuple(names))
        return total, counts[: len(values)]

    def _report(
        self, check: Check, count: int | None, where: str | None, lacking: tuple[str, ...] | None
    ) -> None:
        if count:
            file = self._reading.file.name
            self._problems.append(check.problem(file, self._layers, where, count, lacking))

    def _in_place(self, piece: Piece, selected: tuple[str, ...]) -> Piece:
        used = [column for each in piece.cells for column in each.sql]
        layers = self._layers.recipe(used, self._where).layers
        types = tuple(column.type for column in self._raw.columns.values())
        return replace(piece, in_place=Recipe((selected, *layers), self._where), types=types)


def _types(cells: Iterable[Cells]) -> tuple[str, ...]:
    return tuple(sql_types(each.kind)[0] if each.kind else "" for each in cells)


def _names(position: int, cells: Cells) -> tuple[str, ...]:
    return (f"a{position}", f"a{position}_2")[: len(cells.sql)]
