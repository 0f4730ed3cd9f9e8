"""Typing a field from all its values. Each guess is tried on the parser that will read it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bolster.engines.duck import Session
from bolster.interchange.suggest.model import Field, Source
from bolster.interchange.suggest.values import Values
from bolster.model.names import is_code
from bolster.sources.columns import LOOKS
from bolster.sources.forms import (
    COMMA,
    DAY_FIRST_FORMATS,
    MONTH_FIRST_FORMATS,
    NO_VALUE,
    POINT,
    Form,
    number_pattern,
)
from bolster.sources.parse import Parser, trimmed
from bolster.sql import text as sql
from bolster.vocabulary import BOOLEAN, DATE, DATE_TIME, DECIMAL, DOUBLE, INTEGER, STRING

_DATED = re.compile(r"\b(date|day|dt|dob)\b")
_LIKE_A_DAY = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|.*\b[A-Za-z]{3,9}\b.*\d{4}|\d{4}-\d\d-\d\dT.*"


@dataclass(frozen=True)
class _Guess:
    datatype: str
    formats: tuple[str, ...] = ()
    mark: str | None = None  # of decimals, where it must be declared


def type_field(source: Source, field: Field, values: Values) -> None:
    """Also rewrites the field's values in their canonical form, so that equal ones compare so."""
    session, columns = values.session, field.columns.values()
    given = {each.datatype for each in columns}
    only = given.pop() if len(given) == 1 else None
    # A column of SQLite may hold anything, whatever type it declares.
    is_sure = not source.versions[0].copy or only not in LOOKS
    if only not in (None, STRING) and (is_sure or parses_as(source, field, str(only), values)):
        field.datatype = only
    elif values.any(source.table, sql.not_null(field.sql)):
        session.rows(
            f"""CREATE OR REPLACE TEMP TABLE cells AS SELECT cell, {trimmed("cell")} AS text
            FROM (SELECT DISTINCT {field.sql} AS cell FROM {source.table}) WHERE cell IS NOT NULL"""
        )
        _type_cells(source, field, values)
    field.complete = not values.any(source.table, sql.is_null(field.sql))


def _type_cells(source: Source, field: Field, values: Values) -> None:
    session = values.session
    has_rules = all(each.plain for each in field.columns.values())
    is_marker = sql.one_of("upper(text)", map(sql.string, NO_VALUE))
    markers = sorted({m for (m,) in session.rows(f"SELECT text FROM cells WHERE {is_marker}")})
    if markers and has_rules:
        session.rows(f"UPDATE cells SET text = NULL WHERE {is_marker}")
    guesses = (
        _guesses(field, values, has_rules, bool(markers))
        if values.any("cells", "text > ''")
        else ()
    )
    guess = next((each for each in guesses if _parse(session, each)), None)
    if guess is None:
        field.datatype = STRING
        if markers:
            field.doubts.append(f"{field.label} has {markers[0]!r}, which is kept as text.")
        return
    field.datatype = guess.datatype
    if markers:
        field.rules["values"] = dict.fromkeys(markers)
    if guess.mark:
        field.rules["decimal_mark"] = guess.mark
    if guess.formats:
        field.rules["formats"] = list(guess.formats)
    if any("%y" in each for each in guess.formats):
        field.doubts.append(f"{field.label} has two-digit years, read as 1969 to 2068.")
    session.rows(
        f"""UPDATE {source.table} SET {field.sql} = value FROM parsed
        WHERE {field.sql} = cell AND value IS DISTINCT FROM cell"""
    )


def _guesses(field: Field, values: Values, has_rules: bool, has_markers: bool) -> Iterator[_Guess]:
    def all_like(pattern: str) -> bool:
        return not values.any("cells", sql.not_(sql.matches("text", pattern)))

    name = " ".join(field.words)
    if is_code(name):
        return
    if _DATED.search(name) and all_like(r"(19|20)\d{6}"):
        yield _Guess(DATE)
    # What a source types as text stays so, unless it had no other way to hold `NA`.
    if has_markers or all(each.datatype != STRING for each in field.columns.values()):
        numbers = (INTEGER,) if "version" in field.words else (INTEGER, DECIMAL, DOUBLE)
        plain = next((each for each in (BOOLEAN, *numbers) if all_like(LOOKS[each])), None)
        has_points = all(each.has_points for each in field.columns)
        if plain and (plain != DECIMAL or has_points or not has_rules):
            yield _Guess(plain)
        elif has_rules and DECIMAL in numbers and (plain or values.any("cells", "text LIKE '%,%'")):
            marks = [m for m in (POINT, COMMA) if all_like(number_pattern(m, r"0|[1-9]\d*|"))]
            if len(marks) == 1:
                yield _Guess(DECIMAL, mark=marks[0])
            elif marks:
                field.doubts.append(
                    f"{field.label} is kept as text, since no value tells decimals from thousands. "
                    "For numbers, give it a `decimal_mark` under `columns`, and change its range."
                )
    if not all_like(_LIKE_A_DAY):
        return
    datatype = DATE_TIME if values.any("cells", "contains(text, ':')") else DATE
    if not values.any("cells", sql.matches("text", r"\d\d?[-/.]\d.*")):
        yield _Guess(datatype)
    elif has_rules:
        orders = (
            _Guess(datatype, _used(values, each))
            for each in (DAY_FIRST_FORMATS, MONTH_FIRST_FORMATS)
        )
        fitting = [each for each in orders if each.formats and _parse(values.session, each)]
        if len(fitting) > 1:
            options = " or ".join(str(list(each.formats)) for each in fitting)
            field.doubts.append(
                f"{field.label} is kept as text, since no value tells day from month. For dates, "
                f"give it `formats` of {options} under `columns`, and change its feature's range."
            )
        else:
            yield from fitting


def _used(values: Values, formats: tuple[str, ...]) -> tuple[str, ...]:
    tests = (f"bool_or(year(try_strptime(text, {sql.string(each)})) >= 1000)" for each in formats)
    found = values.session.row(f"SELECT {', '.join(tests)} FROM cells")
    return tuple(each for each, is_used in zip(formats, found, strict=True) if is_used)


def _parse(session: Session, guess: _Guess) -> bool:
    """Makes the table `parsed` from `cells`, and tells whether every cell has a value."""
    layers = ["cells"]

    def share(value: str) -> str:
        layers.append(f"(SELECT *, {value} AS e{len(layers)} FROM {layers[-1]})")
        return f"e{len(layers) - 1}"

    def measure(aggregates: list[str]) -> tuple[Any, ...]:
        return session.row(f"SELECT {', '.join(aggregates)} FROM {layers[-1]}")

    form = Form("", lambda _: None, {}, {}, guess.mark) if guess.mark else None
    parser = Parser(measure, share, guess.formats, form=form)
    value = parser.parse("text", "VARCHAR", guess.datatype).text()
    session.rows(
        f"""CREATE OR REPLACE TEMP TABLE parsed AS
        SELECT cell, text, {value} AS value FROM {layers[-1]}"""
    )
    return not session.rows("SELECT 1 FROM parsed WHERE text IS NOT NULL AND value IS NULL LIMIT 1")


def parses_as(source: Source, field: Field, datatype: str, values: Values) -> bool:
    values.session.rows(
        f"""CREATE OR REPLACE TEMP TABLE cells AS
        SELECT DISTINCT {field.sql} AS cell, {field.sql} AS text FROM {source.table}"""
    )
    return _parse(values.session, _Guess(datatype))
