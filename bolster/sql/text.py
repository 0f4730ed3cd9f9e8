"""SQL fragments. Users' text enters SQL through `string` and `identifier`, and in no other way.

Every fragment is safe as an operand: it is a name, a call, a CASE, or in brackets. The builders
fold what is known when compiling, so that typed columns pay nothing for the general case.
"""

import re
from collections.abc import Iterable

TRUE, FALSE, NULL = "TRUE", "FALSE", "NULL"
_NUMBER = re.compile(r"\(?-?([0-9]{1,18})(?:\.([0-9]{1,18}))?\)?")


def string(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def strings(texts: Iterable[str]) -> str:
    return "[" + ", ".join(map(string, texts)) + "]"


def cast(value: str, sql_type: str) -> str:
    return f"CAST({value} AS {sql_type})"


def type_of(constant: str) -> str | None:
    """The type that the engine gives it, where that is plain to see."""
    if constant[0] == "'":
        return "VARCHAR"
    if constant.startswith("CAST("):
        return constant[:-1].rpartition(" AS ")[2]
    if (number := _NUMBER.fullmatch(constant)) is None:
        return None
    whole, places = number.groups()
    if places:
        return f"DECIMAL({len(whole + places)}, {len(places)})"
    return "INTEGER" if int(whole) < 2**31 else "BIGINT"


def infix(operator: str, *operands: str) -> str:
    if NULL in operands:
        return NULL
    return operands[0] if len(operands) == 1 else "(" + f" {operator} ".join(operands) + ")"


def call(function: str, *arguments: str) -> str:
    """For a function that gives NULL when any argument is NULL."""
    return NULL if NULL in arguments else f"{function}({', '.join(arguments)})"


def concat(*pieces: str) -> str:
    """NULL if any piece is."""
    return infix("||", *_merged(pieces))


def concat_set(*pieces: str) -> str:
    """It passes over pieces that are NULL, and copies each text once where `concat` would often."""
    return f"concat({', '.join(_merged(piece for piece in pieces if piece != NULL))})"


def _merged(pieces: Iterable[str]) -> list[str]:
    merged: list[str] = []
    for piece in (each for each in pieces if each != "''"):
        is_joined = merged and _is_string(piece) and _is_string(merged[-1])
        merged.append(merged.pop()[:-1] + piece[1:] if is_joined else piece)
    return merged or ["''"]


def _is_string(fragment: str) -> bool:
    return fragment[0] == fragment[-1] == "'" and "'" not in fragment[1:-1].replace("''", "")


def _connect(word: str, operands: Iterable[str], neutral: str, decisive: str) -> str:
    kept = [operand for operand in dict.fromkeys(operands) if operand != neutral]
    if decisive in kept or not kept:
        return decisive if kept else neutral
    return kept[0] if len(kept) == 1 else "(" + f" {word} ".join(kept) + ")"


def and_(*operands: str) -> str:
    return _connect("AND", operands, TRUE, FALSE)


def or_(*operands: str) -> str:
    return _connect("OR", operands, FALSE, TRUE)


def not_(operand: str) -> str:
    return {TRUE: FALSE, FALSE: TRUE, NULL: NULL}.get(operand, f"(NOT {operand})")


def not_null(value: str) -> str:
    return FALSE if value == NULL else f"({value} IS NOT NULL)"


def is_null(value: str) -> str:
    return TRUE if value == NULL else f"({value} IS NULL)"


def one_of(value: str, options: Iterable[str]) -> str:
    listed = list(dict.fromkeys(options))
    return infix("=", value, *listed) if len(listed) == 1 else f"({value} IN ({', '.join(listed)}))"


def matches(value: str, pattern: str) -> str:
    return call("regexp_full_match", value, string(pattern))


def case(*branches: tuple[str, str], otherwise: str = NULL) -> str:
    live: list[tuple[str, str]] = []
    for condition, value in branches:
        if condition == TRUE:
            otherwise = value
            break
        if condition not in (FALSE, NULL):
            live.append((condition, value))
    while live and live[-1][1] == otherwise:
        live.pop()
    if not live:
        return otherwise
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in live)
    return f"CASE {whens}{'' if otherwise == NULL else f' ELSE {otherwise}'} END"


def when(condition: str, value: str) -> str:
    return case((condition, value))


def coalesce(*values: str) -> str:
    kept = [value for value in dict.fromkeys(values) if value != NULL] or [NULL]
    return kept[0] if len(kept) == 1 else f"COALESCE({', '.join(kept)})"
