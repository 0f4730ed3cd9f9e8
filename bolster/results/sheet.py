"""CSV for spreadsheets, in which no value can be taken for a formula."""

from typing import IO, Any

import pyarrow.compute as pc

from bolster.model.datatypes import NUMERIC, SCIENTIFIC, primitive
from bolster.model.terms import BLANK_TAG
from bolster.results.tables import TermColumn, Terms
from bolster.results.text import write_texts

_FORMULA = r"^[\s\p{Z}\p{Cc}\p{Cf}]*[=+\-@\t\r＝＋－＠]"


def write_sheet(source: IO[bytes], out: IO[bytes]) -> None:
    for number, terms in enumerate(Terms.batches(source)):
        if number == 0:  # the mark tells Excel that it is UTF-8
            out.write(f"\ufeff{','.join(each.name for each in terms.columns)}\r\n".encode())
        if not terms.columns:
            out.write(b"\r\n" * terms.length)
            continue
        lines = pc.binary_join_element_wise(*map(_cells, terms.columns), ",")
        write_texts(pc.binary_join_element_wise(lines, "\r\n", "").chunks, out)


def _cells(column: TermColumn) -> Any:
    tags, texts = column.distinct_tags(), column.texts()
    if BLANK_TAG in tags:
        texts = column.marked(texts, BLANK_TAG, "_:", "")
    is_risky = pc.match_substring_regex(texts, _FORMULA)
    for tag in (each for each in tags if primitive(each) in NUMERIC):
        is_numeral = pc.match_substring_regex(texts, f"^(?:{SCIENTIFIC})$")
        is_risky = pc.and_not(is_risky, pc.and_(is_numeral, pc.equal(column.tags, tag)))
    texts = pc.if_else(is_risky, pc.binary_join_element_wise("'", texts, ""), texts)
    # Where the list separator is a semicolon or a tab, an unquoted one would start a new cell.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, r'[",;\t\r\n]'), quoted, texts).fill_null("")
