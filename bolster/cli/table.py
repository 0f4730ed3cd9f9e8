"""An answer as an aligned table. Arrow builds the lines, so that all rows print quickly."""

from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from bolster.model.datatypes import NUMERIC, primitive
from bolster.model.terms import BLANK_TAG
from bolster.results.tables import TermColumn, Terms
from bolster.results.text import write_texts

_WIDEST_PADDING = 80  # a longer cell sticks out, and is never cut
# Most of the characters that a terminal draws two cells wide, and those that it draws in none.
_WIDE = r"[\p{Han}\p{Hangul}\x{3000}-\x{30ff}\x{ff01}-\x{ff60}\x{1f300}-\x{1faff}]"
_COMBINING = r"\p{Mn}"
_ROWS_AT_ONCE = 65_536


def print_table(terms: Terms, out: IO[bytes]) -> None:
    if terms.form == "ASK":
        out.write(terms.columns[0].texts()[0].as_py().encode() + b"\n")
        return
    if not terms.columns:
        return
    heads, cells = zip(*map(_aligned, terms.columns), strict=True)
    rule = "  ".join("-" * len(head) for head in heads)
    out.write(f"{'  '.join(heads).rstrip()}\n{rule}\n".encode())
    for start in range(0, terms.length, _ROWS_AT_ONCE):
        pieces = [piece.slice(start, _ROWS_AT_ONCE) for cell in cells for piece in cell]
        lines = pc.ascii_rtrim(pc.binary_join_element_wise(*pieces, ""), " ")
        write_texts(pc.binary_join_element_wise(lines, "\n", "").chunks, out)


def _aligned(column: TermColumn) -> tuple[str, list[Any]]:
    """Its head, and the pieces of each cell with the gap that follows it."""
    tags = column.distinct_tags()
    texts = _shown(column, tags)
    widths = _widths(texts)
    width = max(min(pc.max(widths).as_py() or 0, _WIDEST_PADDING), len(column.name))
    spaces = pc.max_element_wise(pc.subtract(width, widths), 0)
    if tags and all(primitive(tag) in NUMERIC for tag in tags):
        padded = pc.binary_join_element_wise(pc.binary_repeat(" ", spaces), texts, "  ", "")
        return column.name.rjust(width), [padded]
    return column.name.ljust(width), [texts, pc.binary_repeat(" ", pc.add(spaces, 2))]


def _widths(texts: Any) -> Any:
    lengths = pc.utf8_length(texts)
    if lengths.equals(pc.binary_length(texts)):
        return lengths
    wide, combining = (pc.count_substring_regex(texts, each) for each in (_WIDE, _COMBINING))
    return pc.subtract(pc.add(lengths, wide), combining)


def _shown(column: TermColumn, tags: list[str]) -> Any:
    texts = column.texts()
    for tag in tags:
        if tag == BLANK_TAG:
            texts = column.marked(texts, tag, "_:", "")
        elif tag.startswith("@"):
            texts = column.marked(texts, tag, "", tag)
    texts = texts.fill_null("")
    if not pa.types.is_string(column.values.type):
        return texts
    if not pc.any(pc.match_substring_regex(texts, r"\p{Cc}")).as_py():
        return texts
    # A value must not break its line, or send codes to the terminal.
    for char in "\n\r\t":
        texts = pc.replace_substring(texts, char, repr(char)[1:-1])
    return pc.replace_substring_regex(texts, r"\p{Cc}", "\ufffd")
