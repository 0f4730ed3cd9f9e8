"""RDF files, staged as a table of quads that keeps every lexical form."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import IO
from xml.parsers import expat

import pyoxigraph as ox

from bolster.engines.duck import Session
from bolster.errors import SourceError
from bolster.model.terms import BLANK_TAG, IRI_TAG
from bolster.sources.piece import Piece
from bolster.sources.raw import engine_path
from bolster.sql import text as sql
from bolster.vocabulary import STRING, TYPE

# A line of canonical N-Quads. Its escapes are JSON's.
_QUAD = r'^(\S+) <(\S+)> (?:(<\S+>|_:\S+)|(".*")(?:(@\S+)|\^\^<(\S+)>)?)(?: (\S+))? \.$'
COLUMNS = ("s_iri", "s_blank", "p_iri", "o_iri", "o_blank", "o_text", "o_tag", "g_iri", "g_blank")


def _write_quads(stream: IO[bytes], format: str, base: str | None, target: Path) -> None:
    start = len(BOM_UTF8) if stream.read(len(BOM_UTF8)) == BOM_UTF8 else 0
    try:
        if format == "rdf":  # the RDF parser passes a document that is cut off
            stream.seek(start)
            expat.ParserCreate().ParseFile(stream)
        stream.seek(start)
        quads = ox.parse(stream, ox.RdfFormat.from_extension(format), base_iri=base)
        ox.serialize(quads, target, ox.RdfFormat.N_QUADS)
    except SyntaxError as error:
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg).rstrip(".")
        place = f"line {error.lineno}: " if error.lineno else ""
        raise SourceError(place + cause, "Repair the file.") from error
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise SourceError(f"it is not valid XML ({error})", "Repair the file.") from error


def stage(
    stream: IO[bytes],
    format: str,
    base: str | None,
    graph: str,
    target: Path,
    session: Session,
    scratch: Path,
) -> Piece:
    """Writes `target`. Triples outside any graph go to `graph`; blank nodes are this file's own."""
    lines = scratch / "quads"
    _write_quads(stream, format, base, lines)
    label = sql.string(f"f{target.stem[:10]}_")

    def node(position: str) -> str:
        term = f"q.{position}"
        blank = f"{label} || regexp_replace({term}[3:], '\\.$', '_')"
        return f"if({term}[1] = '<', {term}[2:-2], NULL), if({term}[1] = '_', {blank}, NULL)"

    tag = f"COALESCE(NULLIF(q.language, ''), NULLIF(q.datatype, ''), {sql.string(STRING)})"
    named = f"struct_update(q, g := COALESCE(NULLIF(q.g, ''), {sql.string(f'<{graph}>')}))"
    session.rows(
        f"""CREATE TEMP TABLE quads({", ".join(COLUMNS)}) AS
        SELECT {node("s")}, q.p, {node("o")}, json_extract_string(NULLIF(q.text, ''), '$'),
            if(q.text <> '', {tag}, NULL), {node("g")}
        FROM (SELECT {named} AS q FROM (
            SELECT regexp_extract(line, '{_QUAD}',
                ['s', 'p', 'o', 'text', 'language', 'datatype', 'g']) AS q
            FROM read_csv({engine_path(str(lines))}, columns = {{line: 'VARCHAR'}},
                auto_detect = false, header = false, delim = e'\\x01', quote = '', escape = '',
                comment = '', max_line_size = {2**24}, hive_partitioning = false)))"""
    )
    tags = f"COALESCE(o_tag, if(o_iri IS NULL, '{BLANK_TAG}', '{IRI_TAG}'))"
    predicates = dict(session.rows(f"SELECT p_iri, list(DISTINCT {tags}) FROM quads GROUP BY ALL"))
    if "" in predicates:
        raise SourceError("it has RDF 1.2 triple terms", "Save it as RDF 1.1.")
    typed = (
        f"SELECT DISTINCT o_iri FROM quads WHERE p_iri = {sql.string(TYPE)} AND o_iri IS NOT NULL"
    )
    classes = tuple(name for (name,) in session.rows(typed))
    # In order of predicate, a pattern reads only its own row groups.
    session.rows(
        f"COPY (FROM quads ORDER BY p_iri) TO {sql.string(str(scratch / 'out'))} (FORMAT parquet)"
    )
    (scratch / "out").replace(target)
    return Piece(
        staged=True, predicates={p: tuple(t) for p, t in predicates.items()}, classes=classes
    )
