"""Staging: a file's attributes are computed, checked over all rows, and written as Parquet."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bolster.model.views import Attribute
from bolster.sources.attributes import Attributes, Unfit
from bolster.sources.checks import Check, Value, lost_values
from bolster.sources.parquet_files import read_parquet
from bolster.sources.piece import Cells, Piece, Recipe
from bolster.sources.problems import Problem
from bolster.sources.raw import Raw, Reading
from bolster.sql import text as sql
from bolster.sql.spelling import sql_types


def stage(reading: Reading, raw: Raw, types: Mapping[str, str], target: Path) -> Piece:
    """`types` are those found for the columns that declare none."""
    if raw.header.empty:
        return Piece()
    try:
        return _Stager(reading, raw, types).piece(target)
    except Unfit as unfit:
        return Piece(problems=(*raw.problems, Problem("unfit", unfit.cause, unfit.remedy)))


class _Stager:
    def __init__(self, reading: Reading, raw: Raw, types: Mapping[str, str]) -> None:
        self._reading, self._raw = reading, raw
        self._problems = list(raw.problems)
        attributes = Attributes(reading, raw, types)
        self._layers = attributes.layers
        self._where: str | None = None
        if condition := attributes.filter():
            self._where = condition.sql
            counts = self._layers.measure([f"count_if({c.failed})" for c in condition.checks])
            for check, count in zip(condition.checks, counts, strict=True):
                self._report(check, count, None, None)
        self._values: dict[Attribute, Value] = {}
        for attribute in reading.wrapper.attributes:
            try:
                self._values[attribute] = attributes.value(attribute)
            except Unfit as unfit:
                lacking = (attribute.name,)
                self._problems.append(Problem("unfit", unfit.cause, unfit.remedy, lacking))

    def piece(self, target: Path) -> Piece:
        computed = [self._cells(attribute) for attribute in self._reading.wrapper.attributes]
        stored = [replace(each, sql=_names(i, each)) for i, each in enumerate(computed)]
        checks = self._checks()
        items = [f"{check.failed} AS failed{i}" for i, check in enumerate(checks)]
        for i, each in enumerate(computed):
            typed = map(sql.cast, each.sql, sql_types(each.kind) if each.kind else ())
            items += map("{} AS {}".format, typed, _names(i, each))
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
        piece = Piece(cells=cells, problems=tuple(self._problems))
        if not total:
            return piece
        if self._raw.in_place:
            return self._in_place(piece, self._raw.in_place)
        draft.replace(target)
        types = tuple(sql_types(each.kind)[0] if each.kind else "" for each in cells)
        return replace(piece, staged=True, types=types)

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
            cause = f"{self._reading.file.name}, {check.describe(self._layers, where, count)}"
            self._problems.append(Problem(check.category, cause, check.remedy, lacking))

    def _in_place(self, piece: Piece, selected: tuple[str, ...]) -> Piece:
        used = [column for each in piece.cells for column in each.sql]
        layers = self._layers.recipe(used, self._where).layers
        types = tuple(column.type for column in self._raw.columns.values())
        return replace(piece, in_place=Recipe((selected, *layers), self._where), types=types)


def _names(position: int, cells: Cells) -> tuple[str, ...]:
    return (f"a{position}", f"a{position}_2")[: len(cells.sql)]
