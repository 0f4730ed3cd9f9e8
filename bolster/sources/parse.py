"""Reading a column as a datatype, strictly: a value that would lose anything becomes null."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bolster.model.datatypes import (
    INTEGER_BOUNDS,
    LEXICAL_SPACE,
    MAX_DIGITS,
    SCIENTIFIC,
    ZONE,
    primitive,
)
from bolster.model.kinds import TEXT, Lexical, LiteralKind, Native, exact
from bolster.sources.forms import Form
from bolster.sql import text as sql
from bolster.sql.spelling import NO_ZONE, Columns, spell, sql_types
from bolster.sql.values import in_bounds, written_zone
from bolster.vocabulary import (
    BOL,
    BOOLEAN,
    DATE,
    DATE_TIME,
    DECIMAL,
    DOUBLE,
    FLOAT,
    INTEGER,
    STRING,
    TIME,
    XSD,
)

NESTED = BOL + "nested"
_BLANK = r"[ \t\r\n\x{a0}]"
_OFFSET = r"(?: ?(?:Z|UTC|[+-](?:(?:0\d|1[0-3])(?::?[0-5]\d)?|14(?::?00)?)))"
ISO_DAY = r"\d{4}-\d\d-\d\d"
ISO_MOMENT = ISO_DAY + r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?" + _OFFSET + "?"
_MOMENT = ISO_MOMENT.replace(ISO_DAY, r"\d{4}[-/.]\d\d?[-/.]\d\d?") + r"|\d{4}[-/.]\d\d?[-/.]\d\d?"
# Spellings that can mean only one day.
_NAMED_DAYS = [
    f"{weekday}{day}".replace("%b", month)
    for weekday in ("", "%a, ", "%A, ")
    for month in ("%b", "%B")
    for day in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d/%b/%Y")
]
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_IN_WORDS = [day + clock for clock in _CLOCKS for day in (*_NAMED_DAYS, "%Y-%m-%d")]
# Spellings that the engine's own cast reads exactly, at a tenth of the cost of the general rules.
PLAIN = {
    INTEGER: r"-?\d{1,18}",
    DECIMAL: r"-?\d{1,18}(\.\d{1,18})?",
    DOUBLE: r"-?\d{1,99}(\.\d+)?([eE][+-]?\d\d?)?",
    BOOLEAN: "true|false",
    DATE: r"[1-9]\d{3}-\d\d-\d\d",
    DATE_TIME: r"[1-9]\d{3}-\d\d-\d\d[T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?Z?",
}
_PLAIN_WITH_OFFSET = PLAIN[DATE_TIME].removesuffix("Z?") + r"(Z|[+-]((0\d|1[0-3]):[0-5]\d|14:00))?"
_DIGITS_64 = 18
_NATURAL = {
    "U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER": INTEGER,
    r"DECIMAL\(.*\)": DECIMAL,
    "DOUBLE": DOUBLE,
    "FLOAT": FLOAT,
    "BOOLEAN": BOOLEAN,
    "DATE": DATE,
    r"TIMESTAMP\w*( WITH TIME ZONE)?": DATE_TIME,
    r"TIME(_NS)?": TIME,
    "BLOB": XSD + "hexBinary",
    r'VARCHAR|UUID|ENUM\(.*\)|"NULL"|BIGNUM': STRING,
}


@dataclass(frozen=True, slots=True)
class Parsed:
    kind: LiteralKind
    columns: Columns

    def text(self) -> str:
        return spell(self.kind, self.columns)


class Unsettled(Exception):
    """The first rows of a file do not tell how to read the rest."""


@dataclass(frozen=True, slots=True)
class Trial:
    """`measure` sees only the first rows; `assume` takes a test that no later row may fail."""

    measure: Callable[[list[str]], tuple[Any, ...]]
    assume: Callable[[str], None]


def whole_digits(extremes: tuple[Any, ...]) -> int:
    """The most digits before the point, given a column's least and greatest value."""
    return max(len(str(abs(int(each or 0)))) for each in extremes)


def is_blank(text: str) -> str:
    has_ink = f"({text} >= '!' AND {text} < '~')"  # which spares most values the pattern
    return sql.case((has_ink, sql.FALSE), otherwise=sql.matches(text, _BLANK + "*"))


def trimmed(text: str) -> str:
    return rf"trim({text}, E' \t\r\n' || chr(160))"


@dataclass(frozen=True)
class Parser:
    """`measure` gives aggregates over the column's rows; `share` gives an expression a column."""

    measure: Callable[[list[str]], tuple[Any, ...]]
    share: Callable[[str], str]
    formats: tuple[str, ...] = ()
    timezone: str | None = None
    form: Form | None = None  # with none, numbers have points and dates the year first
    trial: Trial | None = None
    plainly: str | None = None  # see RawColumn

    def parse(self, value: str, sql_type: str, datatype: str) -> Parsed:
        natural = natural_datatype(sql_type)
        if natural == STRING:
            return self._text(
                value if sql_type == "VARCHAR" else sql.cast(value, "VARCHAR"), datatype
            )
        if natural == NESTED:
            return Parsed(TEXT, (sql.cast(sql.NULL, "VARCHAR"),))
        own = self._own(value, sql_type, natural)
        if own and isinstance(own.kind, Native):
            if natural == datatype and not (self.timezone and natural == DATE_TIME):
                return own
            if natural == INTEGER and (datatype == DECIMAL or datatype in INTEGER_BOUNDS):
                kept = (
                    value
                    if datatype == DECIMAL
                    else sql.when(in_bounds(value, datatype), own.columns[0])
                )
                kind = exact(datatype, own.kind.digits)
                return Parsed(kind, (sql.cast(kept, sql_types(kind)[0]),))
        if sql_type == "BLOB":
            text = f"base64({value})" if datatype == XSD + "base64Binary" else f"hex({value})"
        else:
            text = spell(own.kind, own.columns) if own else sql.cast(value, "VARCHAR")
        # The formats are for text; a value that is already a date needs none.
        formats = () if natural in (DATE, DATE_TIME) else self.formats
        return Parser(self.measure, self.share, formats, self.timezone)._text(
            self.share(text), datatype
        )

    def _own(self, value: str, sql_type: str, natural: str) -> Parsed | None:
        """The column as its own datatype, if it can be used as it is."""
        if natural in (DOUBLE, FLOAT, BOOLEAN):
            return Parsed(Native(natural), (value,))
        if natural in (INTEGER, DECIMAL):
            scale = int(sql_type[:-1].split(",")[1]) if natural == DECIMAL else 0
            if self.trial and scale < _DIGITS_64:
                digits = _DIGITS_64 - scale
                self.trial.assume(f"({value} > -{10**digits} AND {value} < {10**digits})")
            else:
                digits = whole_digits(self.measure([f"min({value})", f"max({value})"]))
            kind = exact(natural, digits, scale)
            usable = natural == DECIMAL or sql_type in ("INTEGER", "BIGINT")
            column = value if usable else sql.cast(value, sql_types(kind)[0])
            return Parsed(kind, (column,)) if digits <= MAX_DIGITS else None
        if natural not in (DATE, DATE_TIME) or "_NS" in sql_type:
            return None
        is_odd = f"(NOT isfinite({value}) OR year({value}) NOT BETWEEN 1 AND 9999)"
        if self.trial:
            self.trial.assume(sql.not_(is_odd))
        elif self.measure([f"count_if({is_odd})"])[0]:
            return None
        if natural == DATE:
            return Parsed(Native(DATE), (value,))
        zone = "0" if "ZONE" in sql_type else str(NO_ZONE)
        instant = value if sql_type == "TIMESTAMP" else sql.cast(value, "TIMESTAMP")
        return Parsed(Native(DATE_TIME), (instant, sql.when(sql.not_null(value), zone)))

    def _text(self, value: str, datatype: str) -> Parsed:
        if datatype not in LEXICAL_SPACE:
            return Parsed(Lexical(datatype), (value,))
        plain = self._plain(value, datatype)
        text = value if plain else self.share(trimmed(value))
        is_whole = primitive(datatype) == INTEGER
        if not plain and primitive(datatype) in (INTEGER, DECIMAL, FLOAT, DOUBLE):
            text = self.share(f"replace({text}, '\N{MINUS SIGN}', '-')")
        if self.form and primitive(datatype) in (INTEGER, DECIMAL, FLOAT, DOUBLE):
            if not (plain and is_whole):
                text = self.share(self.form.number(text, plain is not None, is_whole))
        elif self.form and datatype in (DATE, DATE_TIME) and not (plain or self.formats):
            text = self.share(self.form.date(text))
        if plain and text == value:
            return plain
        if primitive(datatype) in (INTEGER, DECIMAL):
            return self._exact(text, datatype)
        if datatype == DATE_TIME:
            return Parsed(Native(datatype), self._moment(text))
        if datatype in (FLOAT, DOUBLE):
            number = f"TRY_CAST({text} AS {sql_types(Native(datatype))[0]})"
            finite = sql.and_(sql.matches(text, SCIENTIFIC), f"isfinite({number})")
            column = sql.when(
                sql.or_(finite, sql.matches(text, "(?i)[+-]?inf(inity)?|nan")), number
            )
        elif datatype == BOOLEAN:
            words = {sql.TRUE: "true|t|yes|y|1", sql.FALSE: "false|f|no|n|0"}
            column = sql.case(
                *((sql.matches(text, f"(?i){each}"), truth) for truth, each in words.items())
            )
        elif datatype == DATE:
            local = self._local(text)
            column = sql.when(f"({local} = date_trunc('day', {local}))", sql.cast(local, "DATE"))
        else:
            if datatype == TIME:  # 8:05 is 08:05:00
                padded = rf"regexp_replace({text}, '^\d:', '0\0')"
                text = rf"regexp_replace({padded}, '^\d\d:\d\d$', '\0:00')"
            return Parsed(
                Lexical(datatype), (sql.when(sql.matches(text, LEXICAL_SPACE[datatype]), text),)
            )
        return Parsed(Native(datatype), (column,))

    def _plain(self, text: str, datatype: str) -> Parsed | None:
        """The column by a bare cast, if every value is spelled plainly."""
        has_rules = datatype in (DATE, DATE_TIME) and (self.formats or self.timezone)
        if datatype not in PLAIN or has_rules:
            return None
        aggregates = [f"bool_and({sql.matches(text, PLAIN[datatype])})"]
        if datatype in (INTEGER, DECIMAL):
            point = f"strpos({text} || '.', '.')"
            aggregates.append(f"max({point} - if({text} < '0', 2, 1))")
            aggregates.append(f"max(strlen({text}) - {point})")
        plain, *size = (self.trial or self).measure(aggregates)
        if plain is None and self.trial and size:  # the first rows have no values
            plain, size = True, [0, 0]
        if not plain:
            return self._with_offsets(text) if datatype == DATE_TIME else None
        if self.trial and size:  # with all the room that 64 bits have
            if size[0] + max(size[1], 0) > _DIGITS_64:
                raise Unsettled
            size[0] = _DIGITS_64 - max(size[1], 0)
        kind = exact(datatype, size[0], max(size[1], 0)) if size else Native(datatype)
        value = self.share(f"TRY_CAST({text} AS {sql_types(kind)[0]})")
        if self.trial and datatype != self.plainly:
            self.trial.assume(_stays_plain(text, value, kind))
        if datatype != DATE_TIME:
            return Parsed(kind, (value,))
        zone = f"if(ends_with({text}, 'Z'), 0, {NO_ZONE})"
        return Parsed(kind, (value, sql.when(sql.not_null(value), zone)))

    def _with_offsets(self, text: str) -> Parsed | None:
        """As `_plain`, for times that may end as in +01:00."""
        fits = sql.matches(text, _PLAIN_WITH_OFFSET)
        if not (self.trial or self).measure([f"bool_and({fits})"])[0]:
            return None
        if self.trial:
            self.trial.assume(fits)
        end = self.share(f"right({text}, 6)")
        has_offset = self.share(f"({end} < '.')")  # it starts with a sign
        clock = f"if({has_offset}, left({text}, -6), {text})"
        local = self.share(f"TRY_CAST({clock} AS TIMESTAMP)")
        hours, minutes = (f"TRY_CAST({end}[{part}] AS INTEGER)" for part in ("2:3", "5:6"))
        offset = f"(if({end} < '-', 1, -1) * (60 * {hours} + {minutes}))"
        written = sql.case(
            (has_offset, offset), (f"ends_with({text}, 'Z')", "0"), otherwise=str(NO_ZONE)
        )
        zone = self.share(sql.when(sql.not_null(local), written))
        return Parsed(Native(DATE_TIME), (f"({local} - to_minutes({zone} % {NO_ZONE}))", zone))

    def _exact(self, text: str, datatype: str) -> Parsed:
        if datatype != DECIMAL:
            # 7.0 is 7, but 7.000 may be seven thousand.
            valid = sql.matches(text, r"[+-]?\d+(\.0{0,2}|\.0{4,})?")
            digits, scale = f"length(ltrim(split_part({text}, '.', 1), '+-0'))", "0"
        else:
            valid = sql.matches(text, r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
            mantissa = f"split_part(lower({text}), 'e', 1)"
            exponent = f"COALESCE(TRY_CAST(split_part(lower({text}), 'e', 2) AS SMALLINT), 0)"
            digits = (
                f"greatest(length(ltrim(split_part({mantissa}, '.', 1), '+-0')) + {exponent}, 0)"
            )
            scale = f"greatest(length(rtrim(split_part({mantissa}, '.', 2), '0')) - {exponent}, 0)"
        valid = self.share(sql.and_(valid, f"({digits} + {scale} <= {MAX_DIGITS})"))
        most, finest = self.measure([f"max({sql.when(valid, each)})" for each in (digits, scale)])
        kind = exact(datatype, most or 1, min(finest or 0, MAX_DIGITS - (most or 1)))
        if kind.scale < (finest or 0):
            valid = sql.and_(valid, f"({scale} <= {kind.scale})")
        number = f"TRY_CAST({text} AS {sql_types(kind)[0]})"
        bounded = sql.TRUE if datatype == DECIMAL else in_bounds(number, datatype)
        return Parsed(kind, (sql.when(sql.and_(valid, bounded), number),))

    def _local(self, text: str) -> str:
        """The time on the clock, whatever offset follows it."""
        bare = self.share(
            rf"regexp_replace({text}, '(:\d\d(?:\.\d+)?(?: ?[AP]M)?){_OFFSET}$', '\1')"
        )
        options = [_by_format(bare, re.sub(r" ?(%z|Z)$", "", each)) for each in self.formats]
        dashed = rf"regexp_replace({bare}, '^(\d+)[/.](\d+)[/.]', '\1-\2-')"
        options.append(sql.when(sql.matches(text, _MOMENT), f"TRY_CAST({dashed} AS TIMESTAMP)"))
        options.append(sql.when(sql.matches(text, r"\d{8}"), _by_format(text, "%Y%m%d")))
        in_words = sql.matches(bare, ".*([A-Za-z]{3}|[AaPp][Mm]).*")
        options.append(sql.when(in_words, _by_format(self.share(dashed), *_IN_WORDS)))
        local = self.share(sql.coalesce(*options))
        return self.share(sql.when(f"(year({local}) BETWEEN 1 AND 9999)", local))

    def _moment(self, text: str) -> Columns:
        local = self._local(text)
        offset = rf"trim(regexp_extract({text}, ':\d\d(?:\.\d+)?(?: ?[AP]M)?({_OFFSET})$', 1))"
        padded = rf"regexp_replace(replace({offset}, 'UTC', 'Z'), '^([+-]\d\d)$', '\100')"
        written = self.share(rf"regexp_replace({padded}, '(\d\d)(\d\d)$', '\1:\2')")
        zone = written_zone(written)
        if self.timezone:
            name = sql.string(self.timezone)
            assumed = f"CAST(epoch({local}) - epoch(timezone({name}, {local})) AS INTEGER) // 60"
            assumed = written_zone(name) if re.fullmatch(ZONE, self.timezone) else assumed
            zone = sql.case((f"{written} = ''", assumed), otherwise=zone)
        zone = self.share(sql.when(sql.not_null(local), sql.cast(zone, "INTEGER")))
        return f"({local} - to_minutes({zone} % {NO_ZONE}))", zone


def _stays_plain(text: str, value: str, kind: Native) -> str:
    """Whether the cast was exact. Printing the value costs less than a pattern."""
    if kind.datatype == INTEGER:
        return f"(CAST({value} AS VARCHAR) = {text} AND strlen({text}) <= {_DIGITS_64})"
    if kind.datatype == DATE:
        return f"(CAST({value} AS VARCHAR) = {text} AND {text} LIKE '____-__-__')"
    if kind.datatype == DECIMAL:
        fraction = rf"(?:\.\d{{1,{kind.scale}}})?" if kind.scale else ""
        fits = sql.matches(text, rf"-?\d{{1,{kind.digits}}}{fraction}")
        return sql.case((f"CAST({value} AS VARCHAR) = {text}", sql.TRUE), otherwise=fits)
    if kind.datatype == DOUBLE:
        return f"(isfinite({value}) AND {text} >= '-' AND NOT contains({text}, '_'))"
    return sql.matches(text, PLAIN[kind.datatype])


def _by_format(text: str, *formats: str) -> str:
    moment = f"CAST(try_strptime({text}, {sql.strings(formats)}) AS TIMESTAMP)"
    # %Y would take "20" for the year 20, and every format takes words such as "epoch".
    return sql.when(rf"(regexp_matches({text}, '\d') AND year({moment}) >= 1000)", moment)


def natural_datatype(sql_type: str) -> str:
    """The datatype of a column that has this engine type and no other is asked of."""
    return next((d for pattern, d in _NATURAL.items() if re.fullmatch(pattern, sql_type)), NESTED)
