"""CSV and TSV. The header is found in Python; the engine reads the rows, with nothing guessed."""

import csv
import re
from dataclasses import dataclass
from itertools import islice

from bolster.errors import EngineError, SourceError
from bolster.model.facts import ROW_COLUMN
from bolster.model.wrapper import FILE_COLUMN
from bolster.sources.problems import Problem, counted, quoted
from bolster.sources.raw import Header, Raw, RawColumn, Reading, locate, loose
from bolster.sql import text as sql

_DELIMITERS = ",;\t|"
_HEAD_LINES = 100  # the header is looked for in this many
_MAX_LINE = 16 * 2**20


@dataclass(frozen=True)
class _Layout:
    header: Header
    delimiter: str
    lines: int  # up to the header's end
    newline: str


def header(reading: Reading) -> Header:
    return _layout(reading).header


def _layout(reading: Reading) -> _Layout:
    """The row and delimiter that give most of the wrapper's columns, so that titles are skipped."""
    with reading.text() as stream:
        head = list(islice(iter(lambda: stream.readline(_MAX_LINE), ""), _HEAD_LINES))
        more = any(line.strip(_DELIMITERS + ' "\r\n') for line in stream)
    if any("\0" in line for line in head[:1]):
        raise UnicodeError
    given = reading.wrapper.declaration.read.delimiter
    usual = "\t" if reading.wrapper.format == "tsv" else ","
    wanted = set(map(loose, reading.wrapper.columns))
    best, best_score = _Layout(Header((), empty=not more), usual, len(head), "\n"), (-1, 0, 0)
    for delimiter in [given.replace("\\t", "\t")] if given else dict.fromkeys(usual + _DELIMITERS):
        for lines, cells in _rows(head, delimiter):
            known = len(wanted & set(map(loose, cells)))
            # Of equally good rows the first wins; the width only tells delimiters apart.
            score = (known, -lines, len(cells))
            if score > best_score:
                rest = more or any(line.strip(delimiter + ' "\r\n') for line in head[lines:])
                ending = re.search(r"\r\n$|\r$|\n$", head[lines - 1])
                found = Header(tuple(cells), empty=not rest and (known > 0 or len(cells) > 1))
                best, best_score = (
                    _Layout(found, delimiter, lines, ending[0] if ending else "\n"),
                    score,
                )
    return best


def _rows(head: list[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line that it ends on."""
    rows = []
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((reader.line_num, cells))
    except csv.Error:  # a cell over the csv module's limit, which no header has
        pass
    return rows


def read(reading: Reading) -> Raw:
    layout = _layout(reading)
    positions = locate(reading.wrapper.columns, layout.header.names)
    columns = {name: RawColumn(f"c{i}", untyped=True) for name, i in positions.items()}
    if layout.header.empty:
        return Raw(layout.header, "", columns)
    if not layout.header.names:
        raise SourceError(
            f"it has no header in its first {_HEAD_LINES} lines", "Remove the empty lines."
        )
    try:
        _load(reading, layout, list(positions.values()), layout.newline)
    except EngineError as error:
        if "state machine" not in error.cause:
            raise
        # The engine takes one kind of line end for a whole file.
        _load(reading, layout, list(positions.values()), None)
    name = sql.string(reading.file.base_name)
    source = f"(SELECT *, rowid AS {ROW_COLUMN}, {name} AS {FILE_COLUMN} FROM raw)"
    return Raw(layout.header, source, columns, _rejected(reading, layout))


def _load(reading: Reading, layout: _Layout, positions: list[int], newline: str | None) -> None:
    with reading.text("" if newline else None) as stream:
        for _ in range(layout.lines):
            stream.readline()
        path = reading.copy(stream)
    names = [f"c{i}" for i in range(len(layout.header.names))]
    ending = (newline or "\n").replace("\r", r"\r").replace("\n", r"\n")
    kept = ", ".join(dict.fromkeys(names[i] for i in positions)) or "1"
    reading.session.rows(
        f"""CREATE OR REPLACE TEMP TABLE raw AS SELECT {kept} FROM read_csv({path},
            columns = {{{", ".join(f"{name}: 'VARCHAR'" for name in names)}}},
            auto_detect = false, header = false, delim = {sql.string(layout.delimiter)},
            quote = '"', escape = '"', comment = '', new_line = '{ending}', compression = 'none',
            max_line_size = {_MAX_LINE}, hive_partitioning = false, store_rejects = true)
        WHERE {" OR ".join(f"trim({name}) <> ''" for name in names)}"""
    )


def _rejected(reading: Reading, layout: _Layout) -> list[Problem]:
    blank = sql.string(layout.delimiter + " \t\r\n")
    count, line, text, kind = reading.session.row(
        f"""SELECT count(DISTINCT line), min(line), arg_min(csv_line, line),
            arg_min(error_type, line)
        FROM reject_errors WHERE trim(csv_line, {blank}) <> ''"""
    )
    if not count:
        return []
    width = len(layout.header.names)
    reasons = {
        "MISSING COLUMNS": f"has fewer than the header's {width} cells",
        "TOO MANY COLUMNS": f"has more than the header's {width} cells",
        "UNQUOTED VALUE": "has a quote that is not closed at the end of its cell",
    }
    place = f"{reading.file.name}, line {layout.lines + line}"
    reason = reasons.get(kind, f"is not valid CSV ({kind.lower()})")
    cause = f"{place}: {quoted(text.strip())} {reason}{counted(count, 'row')}"
    return [Problem("bad_row", cause, "Repair the row, or set on_bad_row: skip.")]
