"""The row of totals under a table, which would count everything twice."""

import re

from bolster.sources.nested import NUMBER_MARK
from bolster.sources.problems import Problem
from bolster.sources.raw import Reading
from bolster.sql import text as sql

_LABEL = (
    r"(?i) *((grand |eind)?tota+l[set]?|total g[eé]n[eé]ral|sum|s[ou]mm?[ae]"
    r"|(ins)?gesamt(summe|ergebnis)?|razem|celkem):? *"
)
_LABEL_CELLS = 3


def is_labelled(cells: list[str]) -> str:
    """True in a row whose first filled cell names a total."""
    first = sql.coalesce(*cells[:_LABEL_CELLS])
    # Most rows start with a digit, which is quicker to see than that the pattern fails.
    return sql.case(
        (f"{first} BETWEEN '0' AND ':'", sql.FALSE), otherwise=sql.matches(first, _LABEL)
    )


def total_row(reading: Reading, kept: list[int]) -> list[Problem]:
    """Takes the last labelled row out of the table `raw`, if it adds up the rows above it."""
    texts = re.findall("'([^']*)'", reading.wrapper.declaration.where or "")
    if not kept or any(re.fullmatch(_LABEL, each.strip("%^$")) for each in texts):
        return []
    (last,) = reading.session.row("SELECT max(rowid) FILTER (total) FROM raw")
    if last is None or last < 2:
        return []
    tests = " OR ".join(_adds_up(f"c{i}", last) for i in kept)
    if not reading.session.row(f"SELECT {tests} FROM raw WHERE rowid <= {last}")[0]:
        return []
    reading.session.rows(f"DELETE FROM raw WHERE rowid = {last}")
    cause = f"{reading.file.name}, row {last + 1}: it is the total of the rows above"
    return [Problem("bad_row", cause, "Leave it out with `where`, or set on_bad_row: skip.")]


def _adds_up(column: str, last: int) -> str:
    """With either decimal mark."""
    forms = (f"translate({column}, ', ', '')", f"translate({column}, ',. ', '.')")
    numbers = (f"TRY_CAST(ltrim({each}, {sql.string(NUMBER_MARK)}) AS DOUBLE)" for each in forms)
    return " OR ".join(
        f"abs(sum({n}) / max({n}) FILTER (rowid = {last}) - 2) < 1e-4" for n in numbers
    )
