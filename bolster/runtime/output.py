"""Running a compiled query, and writing all of its result in one format."""

from collections.abc import Callable, Mapping
from typing import IO

from bolster.algebra import nodes as n
from bolster.engines.duck import Session
from bolster.model.terms import Var
from bolster.results import text
from bolster.results.formats import TERMS, Format
from bolster.sql import render
from bolster.sql.relation import Relation
from bolster.vocabulary import BOOLEAN

Spool = Callable[[], IO[bytes]]


def write(
    query: n.Query,
    relation: Relation,
    format: Format,
    prefixes: Mapping[str, str],
    session: Session,
    spool: Spool,
) -> IO[bytes]:
    out = spool()
    try:
        if format.binary:
            session.supervise(lambda: _write_terms(query, relation, session, out))
            return from_terms(out, format, spool)
        if query.form in ("SELECT", "ASK") or format.name == "nt":
            session.supervise(lambda: _write_text(query, relation, format.name, session, out))
            return out
        with spool() as triples:
            grouped = render.by_subject(relation)
            session.supervise(lambda: _write_text(query, grouped, "nt", session, triples))
            triples.seek(0)
            text.convert_graph(triples, format.name, prefixes, out, spool)
        return out
    except BaseException:
        out.close()
        raise


def _write_text(
    query: n.Query, relation: Relation, format: str, session: Session, out: IO[bytes]
) -> None:
    if query.form == "ASK":
        text.write_boolean(session.row(render.select_exists(relation))[0], format, out)
        return
    variables = _variables(query)
    select = render.select_text(relation, variables, format, text.ROW_ENDINGS[format])
    with session.stream(select) as batches:
        text.write_rows(batches, format, [variable.name for variable in variables], out)


def _variables(query: n.Query) -> tuple[Var, ...]:
    return {"SELECT": query.variables, "ASK": (Var("boolean"),)}.get(query.form, n.TRIPLE_VARIABLES)


def select_terms(query: n.Query, relation: Relation) -> tuple[str, list[str | None]]:
    if query.form == "ASK":
        return render.select_exists(relation), [BOOLEAN]
    return render.select_terms(relation, _variables(query))


def _write_terms(query: n.Query, relation: Relation, session: Session, out: IO[bytes]) -> None:
    from bolster.results.tables import write_terms  # Arrow's kernels are slow to import

    select, tags = select_terms(query, relation)
    with session.stream(select) as batches:
        write_terms(
            batches, query.form, [variable.name for variable in _variables(query)], tags, out
        )


def from_terms(terms: IO[bytes], format: Format, spool: Spool) -> IO[bytes]:
    """A binary format, from the exact terms. Column types are chosen from all of the values."""
    from bolster.results.tables import Terms, write_table

    if format == TERMS:
        return terms
    with terms:
        terms.seek(0)
        write_table(Terms.read(terms).table(), format.name, out := spool())
    return out
