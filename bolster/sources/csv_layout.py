"""Finding a CSV file's delimiter and header, by the columns that the wrapper names."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from bolster.errors import SourceError
from bolster.model.formats import format_by_name
from bolster.model.wrapper import Wrapper
from bolster.sources.files import FileVersion
from bolster.sources.raw import Header, loose, open_text

MAX_LINE = 16 * 2**20
_DELIMITERS = ",;\t|"
_HEAD_LINES = 100  # the header is looked for in this many


@dataclass(frozen=True)
class Layout:
    header: Header
    delimiter: str
    lines: int  # up to the header's end
    newline: str
    padded: bool  # a space follows each delimiter

    @property
    def has_points(self) -> bool:
        """Where decimal commas are the custom, programs save with another delimiter."""
        return self.delimiter == ","


@dataclass(frozen=True)
class _Candidate:
    known: int  # how many of the wrapper's columns it names
    lines: int
    cells: list[str]
    delimiter: str


def layout_of(wrapper: Wrapper, file: FileVersion) -> Layout:
    with open_text(wrapper, file) as stream:
        head = list(islice(iter(lambda: stream.readline(MAX_LINE), ""), _HEAD_LINES))
        more = any(line.strip(_DELIMITERS + ' "\r\n') for line in stream)
    if head and "\0" in head[0]:
        raise UnicodeError
    best = _best(wrapper, file.base_name, head)
    if best is None:
        cause = f"its first {_HEAD_LINES} lines have no header" if head else "it is empty"
        raise SourceError(cause, "Write it again with a header, or add it to read.exclude.")
    has_rows = more or any(line.strip(best.delimiter + ' "\r\n') for line in head[best.lines :])
    # A lone line that names no known column may be data, and must not pass for an empty table.
    header = Header(tuple(best.cells), empty=best.known > 0 and not has_rows)
    line = head[best.lines - 1]
    ending = re.search(r"\r\n$|\r$|\n$", line)
    padded = 0 < len(best.cells) - 1 <= line.count(best.delimiter + " ")
    padded = padded and line.count(best.delimiter + " ") == line.count(best.delimiter)
    return Layout(header, best.delimiter, best.lines, ending[0] if ending else "\n", padded)


def _best(wrapper: Wrapper, name: str, head: list[str]) -> _Candidate | None:
    """The first row that names the most columns. Width only tells delimiters apart."""
    given = wrapper.declaration.read.delimiter
    usual = "\t" if "tsv" in (wrapper.format, format_by_name(name)) else ","
    wanted = set(map(loose, wrapper.columns))
    found: list[_Candidate] = []
    for delimiter in [given.replace("\\t", "\t")] if given else dict.fromkeys(usual + _DELIMITERS):
        found += _candidates(head, delimiter, wanted)
        if found and found[0].known > 1 and found[0].known == len(wanted):
            break
    return max(found, key=lambda each: (each.known, -each.lines, len(each.cells)), default=None)


def is_below_titles(width: int, above: list[int]) -> bool:
    """By the numbers of filled cells. Titles are narrower, but for one that is set apart."""
    as_wide = sum(each >= width for each in above)
    return width > 0 and (as_wide == 0 or (as_wide == 1 and width > 1 and above[-1] == 0))


def _candidates(head: list[str], delimiter: str, wanted: set[str]) -> Iterator[_Candidate]:
    """What stands above a header is dropped, so it must be a title, and never a table."""
    widths: list[int] = []
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        for cells in reader:
            width = sum(1 for cell in cells if cell.strip())
            if is_below_titles(width, widths):
                known = len(wanted & set(map(loose, cells)))
                yield _Candidate(known, reader.line_num, cells, delimiter)
                if known > 1 or (known and known == len(wanted)):
                    return
            widths.append(width)
    except csv.Error:  # a cell over the csv module's limit, which no header has
        return
