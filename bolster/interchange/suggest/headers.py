"""Finding a table's header among its first rows, when no wrapper names its columns yet."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from bolster.errors import SourceError
from bolster.sources.csv_layout import is_below_titles

Rows = list[list[str]]
_NUMBER = re.compile(r"(?!(19|20)\d\d$)[-+]?\d*[.,]?\d+")  # years head the columns of many tables
_DAY = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b.*")
_NAME = re.compile(r"(?i)(?!(n/?a|nan|null|none|unknown)$)[^\W\d].*")  # and no missing value


def split(lines: list[str], delimiters: str) -> Rows:
    """By the delimiter that gives most rows one width, and then the greatest."""

    def rows(delimiter: str) -> Rows:
        try:
            return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:  # a cell over the csv module's limit, which no header has
            return list(csv.reader([lines[0][:10_000].strip()], delimiter=delimiter))

    def regularity(rows: Rows) -> tuple[int, int]:
        rows = [row for row in rows if _filled(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        first = next((row for row in rows if len(row) == width), [])
        # Commas in a list of single values, or in decimals, split the rows but not their header.
        is_data = (
            first is not rows[0] and len(rows[0]) == 1 and _is_data(first, rows[-1])
            if rows
            else True
        )
        return (0, 1) if is_data else (count, width)

    return max(map(rows, delimiters), key=regularity)


def header_of(rows: Rows) -> list[str]:
    """Titles above it fill at most half of a row, unless an empty row sets them apart."""
    if header := _header_after_gap(rows):
        return header
    rows = [row for row in rows if _filled(row)]
    if not rows:
        return []
    widths = Counter(map(len, rows))
    usual = max(widths, key=lambda width: (widths[width], width))
    fullest = max(_filled(row) for row in rows if len(row) == usual)
    at = next(
        i
        for i, row in enumerate(rows)
        if _filled(row) > fullest / 2 and (len(row) >= fullest or _filled(row) > 2)
    )
    if _is_data(rows[at], rows[min(at + 1, len(rows) - 1)]):
        if at and not _is_data(rows[at - 1], rows[at]) and len(rows[at - 1]) in (1, usual):
            return rows[at - 1]
        raise SourceError("its first row holds values, not names", "Add a header row.")
    return rows[at]


def _header_after_gap(rows: Rows) -> list[str] | None:
    """A row of names after an empty row, below captions or above a column of numbers or days."""
    widths = list(map(_filled, rows))
    for i, row in enumerate(rows[:-1]):
        if i and not widths[i - 1] and widths[i + 1] and is_below_titles(widths[i], widths[:i]):
            below = [each for each in rows[i + 1 :] if _filled(each)]
            heads = (
                _NAME.fullmatch(name.strip()) and all(map(_is_value, cells))
                for name, *cells in zip(row, *below, strict=False)
            )
            # Such as `Author, Ann` over a wider table. A header may lack just its first name.
            is_captioned = 0 < max(widths[:i]) <= 2 < widths[i] and all(
                each[0].strip() for each in rows[:i] if _filled(each)
            )
            is_names = widths[i] >= max(widths[i:]) and not any(map(_is_value, row))
            if is_names and (is_captioned or any(heads)):
                return row
    return None


def _is_value(cell: str) -> bool:
    return any(look.fullmatch(cell.strip()) for look in (_NUMBER, _DAY))


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _is_data(row: Sequence[str], below: Sequence[str]) -> bool:
    return any(
        look.fullmatch(cell.strip()) and look.fullmatch(other.strip())
        for cell, other in zip(row, below, strict=False)
        for look in (_NUMBER, _DAY)
    )
