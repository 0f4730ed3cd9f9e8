"""The statement that gives a query's result in one format, and writing all of that result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import IO

from bolster.algebra import nodes as n
from bolster.algebra.traverse import walk
from bolster.engines.duck import Session
from bolster.model.terms import Var
from bolster.results import text
from bolster.results.formats import TERMS, Format
from bolster.runtime.compiling import Compiled
from bolster.runtime.kept import Rewriting
from bolster.runtime.weight import Weight
from bolster.sql import render
from bolster.vocabulary import BOOLEAN

Spool = Callable[[], IO[bytes]]


@dataclass(frozen=True, slots=True)
class Statement:
    sql: str
    form: n.Form
    format: Format
    names: list[str]
    tags: list[str | None]  # for a binary format, as `render.select_terms` gives them
    rewriting: Rewriting | None
    left_out: tuple[str, ...]
    weight: Weight  # shared by those that differ only in constants


def select(query: n.Query, compiled: Compiled, format: Format) -> Statement:
    variables = {"SELECT": query.variables, "ASK": (Var("boolean"),)}.get(
        query.form, n.TRIPLE_VARIABLES
    )
    relation, tags = compiled.relation, list[str | None]([BOOLEAN])
    top = compiled.plan
    while isinstance(top, n.Project):
        top = top.plan
    if isinstance(top, n.Slice) and top.limit and top.per is None:
        relation = replace(relation, order=())  # LIMIT has sorted, and the engine keeps that order
    if query.form == "ASK":
        sql = render.select_exists(relation)
    elif format.binary:
        sql, tags = render.select_terms(relation, variables)
    else:
        syntax = format.name if query.form == "SELECT" else "nt"
        relation = relation if syntax == format.name else render.by_subject(relation)
        sql = render.select_text(relation, variables, syntax, text.ROW_ENDINGS[syntax])
    names = [variable.name for variable in variables]
    known = compiled.rewriting, compiled.left_out, Weight(is_fixed=pages_blindly(query.plan))
    return Statement(sql, query.form, format, names, tags, *known)


def pages_blindly(plan: n.Plan) -> bool:
    """Pages without ORDER BY fit together only if the engine finds the rows in the same order."""
    slices = (each for each in walk(plan) if isinstance(each, n.Slice))
    return any(not any(isinstance(p, n.OrderBy) for p in walk(each)) for each in slices)


def write(
    statement: Statement, prefixes: Mapping[str, str], session: Session, spool: Spool, few: bool
) -> tuple[IO[bytes], int]:
    """The whole result, and the number of its rows. `few` is a guess, which only affects speed."""
    format, out = statement.format, spool()
    try:
        rows = session.supervise(lambda: _write_rows(statement, session, out, few))
        if format.binary:
            return from_terms(out, format, spool), rows
        if statement.form in ("SELECT", "ASK") or format.name == "nt":
            return out, rows
        with out as triples:
            triples.seek(0)
            text.convert_graph(triples, format.name, prefixes, out := spool(), spool)
        return out, rows
    except BaseException:
        out.close()
        raise


def _write_rows(statement: Statement, session: Session, out: IO[bytes], few: bool) -> int:
    form, format = statement.form, statement.format
    if form == "ASK" and not format.binary:
        text.write_boolean(session.row(statement.sql)[0], format.name, out)
        return 1
    if not format.binary:
        syntax = format.name if form == "SELECT" else "nt"
        with (session.lines if few else session.stream)(statement.sql) as parts:
            return text.write_rows(parts, syntax, statement.names, out)
    from bolster.results.terms import write_terms

    with session.stream(statement.sql) as batches:
        return write_terms(batches, form, statement.names, statement.tags, out)


def from_terms(terms: IO[bytes], format: Format, spool: Spool) -> IO[bytes]:
    """A format that is made from the exact terms, a batch at a time."""
    if format == TERMS:
        return terms
    from bolster.results.sheet import write_sheet  # Arrow's kernels are slow to import
    from bolster.results.tables import write_table

    with terms:
        if format.name == "sheet":
            write_sheet(terms, out := spool())
        else:
            write_table(terms, format.name, out := spool())
    return out
