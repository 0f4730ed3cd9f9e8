"""Reading JSON lines whose layout is known, at a fraction of the cost of reading any.

A layout is a regular expression for the records that have one example's keys in its order. Such a
record is valid JSON with distinct keys, has a scalar wherever the wrapper reads, and has no number
there that the engine would spell in another way. So one extraction gives all of its columns.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bolster.model.datatypes import COLUMN_TYPES, NUMERIC, primitive
from bolster.model.facts import ROW_COLUMN
from bolster.model.fields import segments
from bolster.model.wrapper import FILE_COLUMN, RECORD_COLUMN, Wrapper
from bolster.sources.nested import pointer
from bolster.sources.parse import PLAIN
from bolster.sources.raw import Header, Raw, RawColumn, loose
from bolster.sql import text as sql
from bolster.vocabulary import DATE_TIME, DECIMAL, DOUBLE, STRING

_Path = tuple[str, ...]
_HEX = "[0-9a-fA-F]"
_UNICODE = rf"[0-9a-cA-CefEF]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_UNICODE}){_HEX}{{2}})*"'
_INTEGER = r"0|-?[1-9]\d{0,17}"
_ANY_NUMBER = r"-?(?:0|[1-9]\d{0,19})(?:\.\d+)?(?:[eE][+-]?\d\d?)?"
_NUMBERS = {
    # The engine spells -0 as 0.
    DOUBLE: r"(?:(?:0|-?[1-9]\d{0,19})(?:\.\d+)?|-0\.\d+)(?:[eE][+-]?\d\d?)?",
    # A double holds 15 digits.
    DECIMAL: rf"{_INTEGER}|-?(?:[1-9]\d{{3,8}}\.\d{{1,6}}|(?:0|[1-9]\d{{0,2}})\.\d{{1,12}})",
}
# Characters, for about 90 members in all. With more, RE2's automaton outgrows its memory, and a
# match takes up to twenty times as long as reading with care.
_LONGEST = 22_000
_DEEPEST = 8
_PATIENCE = 32  # layouts that find no room, after which no more are tried


class _Odd(Exception):
    """The example must be read with care."""


class OtherTimes(Exception):
    """The example has a time that is not spelled plainly."""


class Layouts:
    """Those learnt for one wrapper. `types` are those found for the columns that declare none.

    With `plain_times`, they also ask for the plain spelling of a time. That costs nothing here, and
    as a check of its own half as much as reading the JSON.
    """

    def __init__(
        self, wrapper: Wrapper, types: Mapping[str, str], plain_times: bool = False
    ) -> None:
        self._wrapper, self._known, self._refused = wrapper, tuple[str, ...](), 0
        uses = {name: set(_datatypes(wrapper, name, types)) for name in wrapper.columns}
        # In a file, a number in quotes may have a decimal comma. In a stream that is never guessed.
        numeric = (
            n for n, each in uses.items() if any(primitive(d or "") in NUMERIC for d in each)
        )
        self._unquoted = set() if wrapper.is_stream else set(numeric)
        self._values = {segments(name): self._value(name, each) for name, each in uses.items()}
        self._times = {
            segments(name)
            for name, each in uses.items()
            if plain_times and each == {DATE_TIME} and name not in wrapper.declaration.columns
        }
        self._values |= dict.fromkeys(self._times, f'(?:"{PLAIN[DATE_TIME]}"|null)')
        self._parents = {path[:i] for path in self._values for i in range(1, len(path))}
        self._loosely = {_loosely(each) for each in (*self._values, *self._parents)}
        self.are_possible = bool(self._values) and not (
            wrapper.entries
            or RECORD_COLUMN in wrapper.mentioned
            or self._parents & self._values.keys()
        )

    @property
    def pattern(self) -> str | None:
        """For one whole record."""
        return "(?:" + "|".join(self._known) + ")" if self._known else None

    def learn(self, example: str) -> None:
        """A column that it lacks is read as null. Raises OtherTimes if `plain_times` is belied."""
        if not self.are_possible or self._refused >= _PATIENCE:
            return
        try:
            layout = self._layout(json.loads(example, object_pairs_hook=tuple), ())
        except (_Odd, ValueError, RecursionError):
            return
        if layout in self._known:
            return
        if len(layout) + sum(map(len, self._known)) < _LONGEST:
            self._known += (layout,)
        else:
            self._refused += 1

    def _layout(self, value: Any, path: _Path) -> str:
        """An object is a tuple of pairs."""
        is_read = path in self._values or path in self._parents
        if len(path) > _DEEPEST or (not is_read and _loosely(path) in self._loosely):
            raise _Odd
        if path in self._times and not re.fullmatch(self._values[path], json.dumps(value)):
            raise OtherTimes
        if path in self._values:
            return self._values[path]
        if isinstance(value, tuple):
            keys = [key for key, _ in value]
            if len(set(keys)) < len(keys) or any(
                segments(k) in self._values for k in keys if "." in k
            ):
                raise _Odd
            members = (f"{_key(k)} *: *{self._layout(each, (*path, k))}" for k, each in value)
            return rf"\{{ *{' *, *'.join(members)} *\}}"
        if is_read or not path:
            if value is not None or not path:
                raise _Odd
            return "null"
        if isinstance(value, list):
            element = self._layout(value[0] if value else None, (*path, "*"))
            return rf"\[ *(?:{element}(?: *, *{element})*)? *\]"
        return _scalar(_ANY_NUMBER)

    def _value(self, column: str, datatypes: set[str | None]) -> str:
        """What may stand in a column, given what is made of it."""
        if None in datatypes:  # a value would settle its type
            return "null"
        declaration = self._wrapper.declaration
        read, rules = declaration.read, declaration.columns.get(column)
        own = rules and (rules.values or rules.decimal_mark or rules.default)
        number = _INTEGER
        if datatypes <= _NUMBERS.keys() and not (own or read.null_values or read.decimal_mark):
            number = _NUMBERS[DECIMAL if DECIMAL in datatypes else DOUBLE]
        if column in self._unquoted and (own or read.decimal_mark):
            return "null"
        return f"(?:{number}|null)" if column in self._unquoted else _scalar(number)

    def raw(self, records: str, file: str) -> Raw:
        """`records` has ROW_COLUMN and `json`, which matches the pattern."""
        columns = self._wrapper.columns
        pointers = sql.strings("".join(map(pointer, segments(each))) for each in columns)
        items = ", ".join(f"texts[{i + 1}] AS c{i}" for i in range(len(columns)))
        source = f"""(SELECT {ROW_COLUMN}, {sql.string(file)} AS {FILE_COLUMN}, {items} FROM
            (SELECT {ROW_COLUMN}, json_extract_string(json, {pointers}) AS texts FROM {records}))"""
        found = {
            name: RawColumn(
                f"c{i}",
                json_type="'DOUBLE'" if name in self._unquoted else None,
                plainly=DATE_TIME if segments(name) in self._times else None,
            )
            for i, name in enumerate(columns)
        }
        return Raw(Header(columns), source, found)


def _loosely(path: Sequence[str]) -> _Path:
    return tuple(map(loose, path))


def _key(key: str) -> str:
    spellings = dict.fromkeys(json.dumps(key, ensure_ascii=each) for each in (False, True))
    escaped = (re.sub(r"[ -/:-@\[-^`{-~]", r"\\\g<0>", each) for each in spellings)
    if re.search("[\ud800-\udfff]", key):
        raise _Odd
    return f"(?:{'|'.join(escaped)})"


def _scalar(number: str) -> str:
    return f"(?:{_STRING}|{number}|true|false|null)"


def _datatypes(wrapper: Wrapper, column: str, types: Mapping[str, str]) -> Iterator[str | None]:
    rules = wrapper.declaration.columns.get(column)
    if rules and rules.type:
        yield COLUMN_TYPES[rules.type]
        return
    uses = [(each.datatype, formula) for each, formula in wrapper.attributes.items()]
    for datatype, formula in (*uses, *([(None, wrapper.where)] if wrapper.where else [])):
        for i in (i for i, name in enumerate(formula.columns) if name == column):
            yield (formula.column and datatype) or types.get(column)
            if i in formula.as_text:
                yield STRING
