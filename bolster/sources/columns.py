"""A file's raw columns, cleaned and typed by a wrapper's rules, in layers of SELECTs."""

import re
from dataclasses import dataclass
from typing import Any

from bolster.model.datatypes import COLUMN_TYPES
from bolster.model.declaration import ColumnRules
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources.parse import (
    ISO_DAY,
    ISO_MOMENT,
    NESTED,
    Parser,
    is_blank,
    natural_datatype,
    trimmed,
)
from bolster.sources.piece import Recipe
from bolster.sources.raw import Raw, RawColumn, Reading
from bolster.sql import text as sql
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, DOUBLE, FLOAT, INTEGER, STRING

# What text must look like to be taken for each type, from the narrowest. 007 is no number.
LOOKS = {
    BOOLEAN: "(?i)true|false",
    INTEGER: r"-?(0|[1-9]\d{0,37})",
    DECIMAL: r"-?(0|[1-9]\d{0,18})?\.\d{1,19}|-?(0|[1-9]\d{0,18})",
    DOUBLE: r"-?(0|[1-9]\d{0,18})?\.\d+([eE][+-]?\d+)?|-?(0|[1-9]\d{0,18})([eE][+-]\d+)?"
    "|NaN|-?(?i:inf(inity)?)",
    DATE: ISO_DAY,
    DATE_TIME: f"{ISO_MOMENT}|{ISO_DAY}",
}
_WIDER = {INTEGER: [DECIMAL, DOUBLE], DECIMAL: [DOUBLE], FLOAT: [DOUBLE], DATE: [DATE_TIME]}
_NO_RULES = ColumnRules.model_construct()


class Layers:
    """Named expressions over a source. Each stands in the first layer that has all it uses."""

    def __init__(self, reading: Reading, source: str) -> None:
        self._session = reading.session
        self._source = source
        self._names: dict[str, str] = {}
        self._values: dict[str, str] = {}

    def share(self, value: str) -> str:
        if re.fullmatch(r"\w+", value):
            return value
        name = self._names.setdefault(value, f"e{len(self._names)}_")
        self._values[name] = value
        return name

    def recipe(self, items: list[str], where: str | None = None) -> Recipe:
        """Just the layers that the items and the filter need."""
        depths: dict[str, int] = {}

        def depth(text: str) -> int:
            used = [name for name in re.findall(r"\be\d+_", text) if name in self._values]
            for name in used:
                if name not in depths:
                    depths[name] = 0  # a user's text may spell the name of its own expression
                    depths[name] = depth(self._values[name]) + 1
            return max((depths[name] for name in used), default=0)

        layers = [["*"] for _ in range(depth(" ".join([*items, where or ""])))]
        for name, level in sorted(depths.items()):
            layers[level - 1].append(f"{self._values[name]} AS {name}")
        return Recipe(tuple(map(tuple, layers)), where)

    def select(self, items: list[str], where: str | None = None) -> str:
        return self.recipe(items, where).select(items, self._source)

    def measure(self, aggregates: list[str], where: str | None = None) -> tuple[Any, ...]:
        return self._session.row(self.select(aggregates, where))

    def type_of(self, value: str) -> str:
        return self._session.describe(self.select([value]))[0][1]


@dataclass(frozen=True, slots=True)
class Cleaned:
    """A column after `null_values`, `values` and `default`."""

    value: str
    type: str
    refused: str = sql.FALSE  # true where it is no fit scalar, as a JSON list or object is not


class Columns:
    def __init__(self, reading: Reading, raw: Raw) -> None:
        self.layers = Layers(reading, raw.source)
        self._raw = {**raw.columns, FILE_COLUMN: RawColumn(FILE_COLUMN)}
        self._declaration = reading.wrapper.declaration
        self._in_place = raw.in_place is not None

    def rules(self, name: str) -> ColumnRules:
        return self._declaration.columns.get(name, _NO_RULES)

    def is_missing(self, name: str) -> bool:
        return name not in self._raw and not self.rules(name).optional

    def declared_type(self, name: str) -> str | None:
        declared = self.rules(name).type
        return COLUMN_TYPES[declared] if declared else STRING if name == FILE_COLUMN else None

    def parser(self, name: str | None = None) -> Parser:
        rules = _NO_RULES if name is None else self.rules(name)
        formats = rules.formats or self._declaration.read.date_format
        return Parser(self.layers.measure, self.layers.share, formats, rules.timezone)

    def cleaned(self, name: str) -> Cleaned:
        raw = self._raw.get(name) or RawColumn(sql.cast(sql.NULL, "VARCHAR"))
        rules = self.rules(name)
        value, sql_type = raw.sql, raw.type
        if natural_datatype(sql_type) == NESTED:
            return Cleaned(value, sql_type)
        text = value if sql_type == "VARCHAR" else sql.cast(value, "VARCHAR")
        if rules.values or rules.default is not None:
            value, sql_type = text, "VARCHAR"
        branches = [
            (f"{trimmed(text)} = {sql.string(old)}", sql.string(new) if new else sql.NULL)
            for old, new in rules.values.items()
        ]
        value = sql.case(*branches, (self._is_null(text, sql_type), sql.NULL), otherwise=value)
        if rules.default:
            value = sql.coalesce(value, sql.string(rules.default))
        nested = f"COALESCE({raw.json_type} IN ('ARRAY', 'OBJECT'), false)"
        return Cleaned(self.layers.share(value), sql_type, nested if raw.json_type else sql.FALSE)

    def _is_null(self, text: str, sql_type: str) -> str:
        words = self._declaration.read.null_values
        test = sql.or_(
            is_blank(text) if sql_type == "VARCHAR" else sql.FALSE,
            sql.one_of(trimmed(text), map(sql.string, words)) if words else sql.FALSE,
        )
        # Left bare, a column that is read in place can take filters and use its statistics.
        if (
            self._in_place
            and test != sql.FALSE
            and not self.layers.measure([f"bool_or({test})"])[0]
        ):
            return sql.FALSE
        return test

    def possible_types(self, name: str) -> list[str] | None:
        """The datatypes that all of its values have, narrowest first; None if it has none."""
        cleaned, rules = self.cleaned(name), self.rules(name)
        raw = self._raw.get(name) or RawColumn(sql.NULL, untyped=True)
        text = self.layers.share(trimmed(sql.cast(cleaned.value, "VARCHAR")))
        tests = {NESTED: f"bool_or({cleaned.refused})"}
        if raw.untyped or raw.json_type or cleaned.type != raw.type or rules.values:
            # In JSON a string is text, whatever it looks like.
            free = (
                sql.TRUE
                if rules.values or raw.untyped or not raw.json_type
                else f"({raw.json_type} IS DISTINCT FROM 'VARCHAR')"
            )
            for datatype, look in LOOKS.items():
                fits = sql.and_(free, sql.matches(text, look))
                tests[datatype] = f"bool_and({sql.when(sql.not_null(text), fits)})"
        count, *passed = self.layers.measure([f"count({cleaned.value})", *tests.values()])
        if not count:
            return None
        found = [datatype for datatype, holds in zip(tests, passed, strict=True) if holds]
        if NESTED not in found and (rules.formats or rules.timezone):
            timed = rules.timezone or any(re.search("%-?[HIXTc]", each) for each in rules.formats)
            return [DATE_TIME if timed else DATE]
        natural = natural_datatype(cleaned.type)
        return list(dict.fromkeys([*found, natural, *_WIDER.get(natural, []), STRING]))
