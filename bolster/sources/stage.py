"""Staging one file: its attributes are computed, checked over all rows, and written as Parquet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bolster.errors import BolsterError, SourceError, did_you_mean
from bolster.model.facts import ROW_COLUMN
from bolster.model.kinds import Lexical
from bolster.model.ontology import shorten
from bolster.model.views import Attribute
from bolster.model.wrapper import Formula
from bolster.sources.columns import Cleaned, Columns
from bolster.sources.parse import BLANKS, NESTED, Parsed, natural_datatype
from bolster.sources.piece import Cells, Piece, Recipe
from bolster.sources.problems import Category, Problem, counted, quoted
from bolster.sources.raw import Raw, Reading, loose
from bolster.sql import text as sql
from bolster.sql.spelling import NO_ZONE, sql_types
from bolster.vocabulary import DATE, DATE_TIME, DECIMAL, PREFIXES, STRING, TIME


@dataclass(frozen=True, slots=True)
class _Check:
    """Rows where `failed` is true have a problem. `cause` has a place for one of the `shown`."""

    category: Category
    failed: str
    shown: str
    cause: tuple[str, str]
    remedy: str


@dataclass(frozen=True, slots=True)
class _Value:
    sql: str
    type: str
    checks: tuple[_Check, ...] = ()
    parsed: Parsed | None = None


class _Unfit(SourceError):
    """An expression cannot be computed for this file at all."""


def stage(reading: Reading, raw: Raw, types: Mapping[str, str], target: Path) -> Piece:
    """`types` are those found for the columns that declare none."""
    return Piece() if raw.header.empty else _Stager(reading, raw, types).piece(target)


class _Stager:
    def __init__(self, reading: Reading, raw: Raw, types: Mapping[str, str]) -> None:
        self._reading, self._raw, self._types = reading, raw, types
        self._wrapper, self._name = reading.wrapper, reading.file.name
        self._columns = Columns(reading, raw)
        self._layers = self._columns.layers

    def piece(self, target: Path) -> Piece:
        problems = list(self._raw.problems)
        try:
            where, where_checks = self._filter()
        except _Unfit as unfit:
            return Piece(problems=(*problems, Problem("unfit", unfit.cause, unfit.remedy)))
        values: dict[Attribute, _Value] = {}
        for attribute, formula in self._wrapper.attributes.items():
            try:
                values[attribute] = self._attribute(attribute, formula)
            except _Unfit as unfit:
                problems.append(Problem("unfit", unfit.cause, unfit.remedy, (attribute.name,)))
        checks = [(a, check) for a, value in values.items() for check in value.checks]
        affected: dict[_Check, list[str] | None] = {}
        for attribute, check in (*checks, *self._lost_values(values)):
            kept = replace(check, failed=sql.and_(check.failed, where or sql.TRUE))
            affected[kept] = [*(affected.get(kept) or ()), attribute.name]
        problems += self._failures({**affected, **dict.fromkeys(where_checks)})
        counts = ["count(*)", *(f"count({value.sql})" for value in values.values())]
        rows, *present = self._reading.session.row(self._layers.select(counts, where))
        found = {
            attribute: Cells(value.parsed.kind, value.parsed.columns, count < rows)
            for (attribute, value), count in zip(values.items(), present, strict=True)
            if count and value.parsed
        }
        cells = tuple(found.get(attribute, Cells()) for attribute in self._wrapper.attributes)
        piece = Piece(cells=cells, problems=tuple(problems))
        if not rows:
            return piece
        if self._raw.in_place is None:
            return self._written(piece, where, target)
        recipe = self._layers.recipe([column for each in cells for column in each.sql], where)
        types = tuple(column.type for column in self._raw.columns.values())
        return replace(
            piece, in_place=Recipe((self._raw.in_place, *recipe.layers), where), types=types
        )

    def _written(self, piece: Piece, where: str | None, target: Path) -> Piece:
        items: list[str] = []
        cells = []
        for i, each in enumerate(piece.cells):
            names = tuple(f"a{i}{suffix}" for suffix in ("", "_2")[: len(each.sql)])
            typed = map(sql.cast, each.sql, sql_types(each.kind) if each.kind else ())
            items += map("{} AS {}".format, typed, names)
            cells.append(replace(each, sql=names))
        # Under its own name only once it is whole.
        draft = self._reading.scratch / "out"
        query = self._layers.select(items or ["1 AS nothing"], where)
        self._reading.session.rows(f"COPY ({query}) TO {sql.string(str(draft))} (FORMAT parquet)")
        draft.replace(target)
        types = tuple(sql_types(each.kind)[0] if each.kind else "" for each in cells)
        return replace(piece, staged=True, cells=tuple(cells), types=types)

    def _filter(self) -> tuple[str | None, tuple[_Check, ...]]:
        if self._wrapper.where is None:
            return None, ()
        value = self._computed(self._wrapper.where, "`where`", self._wrapper.declaration.where)
        if value.type != "BOOLEAN" and value.sql != sql.NULL:
            raise _Unfit(
                f"{self._place('where')}`where` is not true or false", "Write a comparison."
            )
        return f"COALESCE({value.sql}, false)", value.checks

    def _place(self, *keys: str) -> str:
        line = self._wrapper.lines.get(keys) or self._wrapper.lines.get(keys[:1])
        return f"{self._wrapper.file}, line {line}: " if line else ""

    def _attribute(self, attribute: Attribute, formula: Formula) -> _Value:
        name, datatype = formula.column, attribute.datatype
        written = self._wrapper.declaration.attributes.get(attribute.name)
        if name is None:
            what = f"attribute '{attribute.name}'"
            value = self._computed(formula, what, written)
            return self._as(value, datatype or natural_datatype(value.type), what, None)
        self._require(name, written)
        own = self._columns.declared_type(name)
        if own and datatype and own != datatype:
            return self._as(self._typed(name), datatype, f"column '{name}'", None)
        return self._column(name, datatype or own or self._types.get(name, STRING))

    def _require(self, name: str, written: str | None) -> None:
        if not self._columns.is_missing(name):
            return
        names = self._raw.header.names
        remedy = did_you_mean(name, names, f"It has: {', '.join(names[:30])}.")
        remedy += f" Correct {self._wrapper.file}, or add a wrapper for the file's schema version."
        if written and loose(written) in map(loose, names):
            remedy = f"""In {self._wrapper.file}, quote the name twice: '"{written}"'."""
        elif name in self._wrapper.declaration.attributes and written != name:
            remedy = "An expression sees the source's columns, not the wrapper's attributes."
        raise _Unfit(f"{self._name} has no column '{name}'", remedy)

    def _column(self, name: str, datatype: str) -> _Value:
        return self._parsed(self._columns.cleaned(name), datatype, f"column '{name}'", name)

    def _as(self, value: _Value, datatype: str, what: str, column: str | None) -> _Value:
        cleaned = Cleaned(value.sql, value.type)
        if value.type == "JSON":
            nested = f"COALESCE(json_type({value.sql}) IN ('ARRAY', 'OBJECT'), false)"
            cleaned = Cleaned(f"({value.sql} ->> '$')", "VARCHAR", nested)
        if cleaned.type == "VARCHAR":
            filled = sql.when(f"(trim({cleaned.value}, {BLANKS}) <> '')", cleaned.value)
            cleaned = replace(cleaned, value=self._layers.share(filled))
        result = self._parsed(cleaned, datatype, what, column)
        return replace(result, checks=value.checks + result.checks)

    def _parsed(self, cleaned: Cleaned, datatype: str, what: str, column: str | None) -> _Value:
        datatype = STRING if datatype == NESTED else datatype
        scalar = self._layers.share(sql.when(sql.not_(cleaned.nested), cleaned.value))
        try:
            parsed = self._columns.parser(column).parse(scalar, cleaned.type, datatype)
            parsed = replace(parsed, columns=tuple(map(self._layers.share, parsed.columns)))
            if datatype in (DATE, DATE_TIME):
                self._layers.type_of(parsed.columns[0])
        except BolsterError as error:
            raise _Unfit(f"{what} cannot be read: {error.cause}", "Check its formats.") from error
        value = parsed.columns[0]
        failed = (
            sql.FALSE
            if value == cleaned.value
            else sql.and_(sql.not_null(cleaned.value), sql.is_null(value))
        )
        remedy = f"Correct it, {_advice(datatype, column)}or set on_bad_value: skip."
        is_text = isinstance(parsed.kind, Lexical) and datatype == STRING
        wanted = "a single value" if is_text else f"a valid {shorten(datatype, PREFIXES)}"
        check = _Check(
            "bad_value", failed, cleaned.value, (f"{what} has ", f", which is not {wanted}"), remedy
        )
        return _Value(value, sql_types(parsed.kind)[0], (check,), parsed)

    def _typed(self, name: str) -> _Value:
        """The column as an expression sees it."""
        datatype = self._columns.declared_type(name) or self._types.get(name)
        if datatype is None:
            return _Value(sql.NULL, "INTEGER")
        if datatype == NESTED:
            cleaned = self._columns.cleaned(name)
            if cleaned.nested == sql.FALSE:
                return _Value(cleaned.value, cleaned.type)
            return _Value(
                sql.case(
                    (cleaned.nested, f"TRY_CAST({cleaned.value} AS JSON)"),
                    otherwise=f"to_json({cleaned.value})",
                ),
                "JSON",
            )
        value = self._column(name, datatype)
        assert value.parsed is not None
        kind, columns = value.parsed.kind, value.parsed.columns
        sql_type = value.type
        if datatype == DECIMAL and not isinstance(kind, Lexical):
            sql_type = f"DECIMAL(38,{kind.scale})"  # with room to multiply
        elif datatype == TIME:
            sql_type = "TIME"
        elif len(columns) > 1 and self._layers.measure([f"count_if({columns[1]} <> {NO_ZONE})"])[0]:
            sql_type = "TIMESTAMP WITH TIME ZONE"
        return replace(value, sql=self._layers.share(sql.cast(value.sql, sql_type)), type=sql_type)

    def _computed(self, formula: Formula, what: str, written: str | None) -> _Value:
        for name in formula.columns:
            self._require(name, written)
        inputs = {name: self._typed(name) for name in formula.columns}
        checks = tuple(check for each in inputs.values() for check in each.checks)
        expression = (
            f"({formula.sql({name: self._layers.share(v.sql) for name, v in inputs.items()})})"
        )
        sound = sql.not_(sql.or_(*(check.failed for check in checks)))
        value = self._layers.share(sql.when(sound, f"TRY{expression}"))
        try:
            sql_type = self._layers.type_of(value)
        except BolsterError as error:
            seen = ", ".join(f"{name} is {each.type}" for name, each in inputs.items())
            remedy = "Correct it, or declare its columns' types." + (
                f" Here {seen}." if seen else ""
            )
            raise _Unfit(
                f"{what} cannot be computed for {self._name}: {error.cause}", remedy
            ) from error
        shown = f"concat_ws(', ', {', '.join(each.sql for each in inputs.values()) or sql.NULL})"
        failed = sql.and_(sound, f"(TRY({expression} IS NULL) IS NULL)")
        remedy = "Correct the value or the expression, or set on_bad_value: skip."
        cause = (f"{what} cannot be computed from {', '.join(inputs)} = ", "")
        return _Value(value, sql_type, (*checks, _Check("bad_value", failed, shown, cause, remedy)))

    def _lost_values(self, values: dict[Attribute, _Value]) -> Iterator[tuple[Attribute, _Check]]:
        for node in self._wrapper.keyed:
            if not values.keys() >= set(node.keys):
                continue
            keys = [values[key] for key in node.keys]
            # A key that is bad is reported as such.
            bad = sql.or_(*(check.failed for key in keys for check in key.checks))
            missing = sql.and_(sql.or_(*(sql.is_null(key.sql) for key in keys)), sql.not_(bad))
            names = ", ".join(dict.fromkeys(key.name for key in node.keys))
            for attribute in (each for each in node.values if each in values):
                value = values[attribute].sql
                cause = (
                    f"the key of {node.node} ({names}) is empty, so its {attribute.name} ",
                    " would be lost",
                )
                remedy = "Fill in the key, give it a default, or set on_missing_key: skip."
                yield (
                    attribute,
                    _Check(
                        "missing_key", sql.and_(missing, sql.not_null(value)), value, cause, remedy
                    ),
                )

    def _failures(self, affected: dict[_Check, list[str] | None]) -> Iterator[Problem]:
        checks = [check for check in affected if check.failed != sql.FALSE]
        counts = (
            self._layers.measure([f"count_if({check.failed})" for check in checks])
            if checks
            else ()
        )
        for check, count in zip(checks, counts, strict=True):
            if count:
                first = [
                    f"min({ROW_COLUMN})",
                    f"arg_min({sql.cast(check.shown, 'VARCHAR')}, {ROW_COLUMN})",
                ]
                row, value = self._reading.session.row(self._layers.select(first, check.failed))
                what = quoted(value).join(check.cause) + counted(count, "row")
                cause = f"{self._name}, row {row + 1}: {what}"
                names = affected[check]
                yield Problem(
                    check.category, cause, check.remedy, None if names is None else tuple(names)
                )


def _advice(datatype: str, column: str | None) -> str:
    if column is None or datatype == STRING:
        return ""
    key = "formats" if datatype in (DATE, DATE_TIME) else "values"
    return f"declare it in columns.{column}.{key} or read.null_values, "
