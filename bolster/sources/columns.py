"""A file's raw columns, cleaned and typed by a wrapper's rules, in layers of SELECTs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bolster.model.datatypes import COLUMN_TYPES
from bolster.model.declaration import ColumnRules
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources.forms import NUMERIC_DAY, Form, Found, number_pattern
from bolster.sources.parse import (
    ISO_DAY,
    ISO_MOMENT,
    NESTED,
    Parser,
    Trial,
    Unsettled,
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
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"({NUMERIC_DAY}|\d{{4}}[-/]\d\d?[-/]\d\d?|(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?,)[ -]\d{{4}})"
_WHOLE = r"0|[1-9]\d{0,18}"
# What all values look like, what at least one does, and the types that they then have.
_OTHER_FORMS = (
    (rf"-?({_WHOLE}|[1-9]\d{{0,2}}(,\d{{3}})+)", ".*,.*,.*", [INTEGER, DECIMAL, DOUBLE]),
    *((number_pattern(mark, _WHOLE), r".*\d,.*", [DECIMAL, DOUBLE]) for mark in ".,"),
    (_DAY, ".*", [DATE, DATE_TIME]),
    (_DAY + r"([ T]\d\d?:\d\d(:\d\d(\.\d{1,6})?)?( [AP]M)?)?", ".*", [DATE_TIME]),
)
_WIDER = {INTEGER: [DECIMAL, DOUBLE], DECIMAL: [DOUBLE], FLOAT: [DOUBLE], DATE: [DATE_TIME]}
_NO_RULES = ColumnRules.model_construct()


class Layers:
    """Named expressions over a source. Each stands in the first layer that has all it uses."""

    def __init__(self, reading: Reading, source: str, sample: str | None = None) -> None:
        """With a `sample`, the source is read once, and what is `assumed` is checked then."""
        self._sample = sample
        self.assumed: list[str] = []
        self.trial = Trial(self._measure_sample, self.assumed.append) if sample else None
        self.rank: Callable[[int], int] = int  # see Raw
        self.is_numbered = False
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
        if self._sample:
            raise Unsettled
        return self._session.row(self.select(aggregates, where))

    def _measure_sample(self, aggregates: list[str]) -> tuple[Any, ...]:
        return self._session.row(self.recipe(aggregates).select(aggregates, str(self._sample)))

    def first(self, test: str) -> str | None:
        """The file of a row where the test holds. It stops at the first."""
        rows = self.recipe([], test).select([FILE_COLUMN], self._sample or self._source)
        found = self._session.rows(f"{rows} LIMIT 1")
        if self._sample and not found:
            self.assumed.append(sql.not_(test))
        return str(found[0][0]) if found else None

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
        self.layers = Layers(reading, raw.source, raw.sample)
        self.layers.rank, self.layers.is_numbered = raw.rank, raw.is_numbered
        self._raw = {**raw.columns, FILE_COLUMN: RawColumn(FILE_COLUMN)}
        self._declaration = reading.wrapper.declaration
        self._in_place = raw.in_place is not None
        self._has_points, self._elsewhere = raw.has_points, reading.forms
        self.forms: Found = {}
        # A value must not depend on which other rows were fetched with it.
        self._in_part = reading.wrapper.is_database or reading.wrapper.is_stream

    def rules(self, name: str) -> ColumnRules:
        return self._declaration.columns.get(name, _NO_RULES)

    def is_missing(self, name: str) -> bool:
        """What a stream's events lack has been found when they were sorted."""
        return not (name in self._raw or self.rules(name).optional or self.layers.is_numbered)

    def declared_type(self, name: str) -> str | None:
        declared = self.rules(name).type
        return COLUMN_TYPES[declared] if declared else STRING if name == FILE_COLUMN else None

    def parser(self, name: str | None = None) -> Parser:
        rules = _NO_RULES if name is None else self.rules(name)
        formats = rules.formats or self._declaration.read.date_format
        form = None if name is None else self._form(name)
        if form and self._in_part:
            form = replace(form, first=lambda _: None) if form.mark else None
        layers, plainly = self.layers, self._raw[name].plainly if name in self._raw else None
        return Parser(
            layers.measure, layers.share, formats, rules.timezone, form, layers.trial, plainly
        )

    def _form(self, name: str) -> Form:
        raw = self._raw.get(name) or RawColumn(sql.NULL)
        mark = self.rules(name).decimal_mark or self._declaration.read.decimal_mark
        if natural_datatype(raw.type) != STRING:
            is_number = sql.TRUE
        elif raw.json_type:
            is_number = f"({raw.json_type} IS NOT DISTINCT FROM 'DOUBLE')"
        else:
            is_number = sql.FALSE
        settled = self.forms, self._elsewhere
        return Form(name, self.layers.first, *settled, mark, self._has_points, is_number)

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

    def _in_other_forms(self, text: str) -> list[str]:
        """A number must have a comma somewhere, since dots and spaces also group codes."""
        found = next(
            (
                types
                for look, telling, types in _OTHER_FORMS
                if not self.layers.first(sql.not_(sql.matches(text, look)))
                and self.layers.first(sql.matches(text, telling))
            ),
            [],
        )
        return list(found)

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
        if not found and raw.untyped and not self._in_part:
            found = self._in_other_forms(text)
        if rules.decimal_mark and NESTED not in found and INTEGER not in found:
            return [DECIMAL, DOUBLE]
        natural = natural_datatype(cleaned.type)
        return list(dict.fromkeys([*found, natural, *_WIDER.get(natural, []), STRING]))
