"""An answer as an aligned table. Arrow builds the lines, so that all rows print quickly."""

from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from bolster.model.datatypes import NUMERIC, primitive
from bolster.model.terms import BLANK_TAG
from bolster.results.tables import TermColumn, Terms
from bolster.results.text import write_texts

_WIDEST_PADDING = 80  # a longer cell sticks out, and is never cut


def print_table(terms: Terms, out: IO[bytes]) -> None:
    if terms.form == "ASK":
        out.write(terms.columns[0].texts()[0].as_py().encode() + b"\n")
        return
    heads, cells = [], []
    for column in terms.columns:
        texts = _shown(column)
        width = max(
            min(pc.max(pc.utf8_length(texts)).as_py() or 0, _WIDEST_PADDING), len(column.name)
        )
        tags = column.distinct_tags()
        numeric = tags and all(primitive(tag) in NUMERIC for tag in tags)
        heads.append(column.name.rjust(width) if numeric else column.name.ljust(width))
        cells.append((pc.utf8_lpad if numeric else pc.utf8_rpad)(texts, width))
    if cells:
        rule = "  ".join("-" * len(head) for head in heads)
        out.write(f"{'  '.join(heads).rstrip()}\n{rule}\n".encode())
        lines = pc.utf8_rtrim(pc.binary_join_element_wise(*cells, "  "), " ")
        write_texts(pc.binary_join_element_wise(lines, "\n", "").chunks, out)


def _shown(column: TermColumn) -> Any:
    texts = column.texts()
    for tag in column.distinct_tags():
        if tag == BLANK_TAG or tag.startswith("@"):
            marked = pc.binary_join_element_wise(
                *(("_:", texts) if tag == BLANK_TAG else (texts, tag)), ""
            )
            texts = (
                marked
                if isinstance(column.tags, str)
                else pc.if_else(pc.equal(column.tags, tag), marked, texts)
            )
    # A value must not break its line, or send codes to the terminal.
    texts = pc.replace_substring(texts.fill_null(pa.scalar("")), "\n", "\\n")
    return pc.replace_substring_regex(pc.replace_substring(texts, "\t", "\\t"), r"\p{Cc}", "\ufffd")
