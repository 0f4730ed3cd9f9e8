"""Workbooks. A sheet is written out as CSV with every value exact, and read from there."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any

from bolster.errors import SourceError, did_you_mean
from bolster.sources import csv_files
from bolster.sources.nested import NUMBER_MARK
from bolster.sources.raw import Header, Raw, RawColumn, Reading, loose
from bolster.sql import text as sql

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


@contextmanager
def _workbook(path: str) -> Iterator["CalamineWorkbook"]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open(path, "rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            yield workbook
    except CalamineError as error:
        remedy = "Save it again as .xlsx, with no password."
        raise SourceError(f"it is not a readable workbook ({error})", remedy) from error


def sheets(path: str) -> list[str]:
    """The visible sheets that have cells."""
    with _workbook(path) as workbook:
        return _filled(workbook)


def _sheet(workbook: "CalamineWorkbook", name: str) -> "CalamineSheet":
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _rows(workbook: "CalamineWorkbook", name: str) -> Iterator[list[str]]:
    """A label that is merged down several rows holds for each. An amount must count only once."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, ranges = _sheet(workbook, name), []
    if sheet.start is None:
        return
    starts: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for (top, left), (bottom, _) in ranges:
        starts[top].append((left - sheet.start[1], bottom))
    labels: dict[int, tuple[str, int]] = {}  # by column, with the last row
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows):
        row = list(map(_text, cells))
        for column, (text, bottom) in labels.items() if any(row) else ():
            row[column] = row[column] or (text if number <= bottom else "")
        for column, bottom in starts.get(number, ()):
            if 0 <= column < len(row) and (column == 0 or _is_label(cells[column])):
                labels[column] = row[column], bottom
        yield row


def _is_label(cell: Any) -> bool:
    return isinstance(cell, date) or (isinstance(cell, str) and any(map(str.isalpha, cell)))


def _notes_cut(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    """Notes set apart under a table lose their empty cells, and so are bad rows, as in CSV."""
    held: list[list[str]] = []  # an empty row, and what has followed it
    for row in rows:
        is_note = len(row) > 1 and " " in row[0].strip() and not any(row[1:])
        if not any(row) or (held and is_note):
            held.append(row)
        else:
            yield from (*held, row)
            held = []
    yield from (row[:1] for row in held if any(row))


def _filled(workbook: "CalamineWorkbook") -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = [
        each.name
        for each in workbook.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    return [n for n in names if len(names) == 1 or _sheet(workbook, n).height]


def head(reading: Reading, count: int = 100) -> list[list[str]]:
    """The first rows of `read.sheet`, or else of the first sheet with cells."""
    with _workbook(reading.unpacked()) as workbook:
        names = [reading.wrapper.declaration.read.sheet or "", *_filled(workbook)]
        name = next(filter(None, names), None)
        rows = islice(_rows(workbook, name), count) if name else ()
        return [[cell.lstrip(NUMBER_MARK) for cell in row] for row in rows]


def read(reading: Reading) -> Raw:
    name = reading.wrapper.declaration.read.sheet
    with _workbook(reading.unpacked()) as workbook:
        if name is None:
            options = _filled(workbook)
        else:
            names = workbook.sheet_names
            options = [name] if name in names else [n for n in names if loose(n) == loose(name)]
            if not options:
                remedy = did_you_mean(name, names, f"It has: {', '.join(names)}.")
                raise SourceError(f"it has no sheet '{name}'", remedy)
        copies = [_as_csv(reading, workbook, each, i) for i, each in enumerate(options)]
    if len(copies) > 1:  # notes and charts often have sheets of their own
        wanted = set(map(loose, reading.wrapper.required_columns))
        copies = [each for each in copies if wanted <= _columns(each)]
    if len(copies) != 1:
        remedy = f"Set read.sheet to one of: {', '.join(options)}." if options else "Fill it in."
        raise SourceError(f"it has {len(options)} sheets with cells", remedy)
    raw = csv_files.read(copies[0])
    mark = sql.string(NUMBER_MARK)
    columns = {
        name: RawColumn(
            f"ltrim({each.sql}, {mark})",
            untyped=True,
            json_type=f"if(starts_with({each.sql}, {mark}), 'DOUBLE', 'VARCHAR')",
        )
        for name, each in raw.columns.items()
    }
    header = Header(tuple(n.lstrip(NUMBER_MARK) for n in raw.header.names), raw.header.empty)
    return replace(raw, header=header, columns=columns, has_points=False)


def _columns(reading: Reading) -> set[str]:
    try:
        return set(map(loose, csv_files.header(reading.wrapper, reading.file).names))
    except SourceError:
        return set()


def _as_csv(reading: Reading, workbook: "CalamineWorkbook", sheet: str, number: int) -> Reading:
    path = reading.scratch / f"sheet{number}"
    with path.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(_notes_cut(_rows(workbook, sheet)))
    declaration = reading.wrapper.declaration
    keys = declaration.read.model_copy(update={"delimiter": ",", "encoding": "utf-8"})
    wrapper = replace(reading.wrapper, declaration=declaration.model_copy(update={"read": keys}))
    return replace(reading, wrapper=wrapper, file=replace(reading.file, path=str(path), member=""))


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        text = format(Decimal(repr(cell)), "f").removesuffix(".0")
        # Marked, its point is never taken for a thousands mark.
        return NUMBER_MARK + text if "." in text else text
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        fraction = f"{seconds:09.6f}".rstrip("0").rstrip(".")
        return f"{'-' * (cell.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{fraction}"
    return str(cell.value)  # an error such as #DIV/0!
