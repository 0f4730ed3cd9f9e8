"""A question about the catalogue, answered in any of the formats that the data's answers have."""

from collections.abc import Callable
from dataclasses import replace
from typing import IO

from bolster.algebra.nodes import Form
from bolster.catalog.query import DEFAULT_TIMEOUT, as_terms, evaluate
from bolster.engines.duck import Engine
from bolster.engines.watch import watching
from bolster.errors import Unsupported
from bolster.model.release import Release
from bolster.results import text
from bolster.results.answer import Answer, Question
from bolster.results.formats import Format
from bolster.runtime.output import from_terms
from bolster.sparql import parse_query
from bolster.sparql.parameters import parameters_of
from bolster.vocabulary import CATALOG_PREFIXES


def ask_catalog(
    quads: bytes,
    release: Release,
    question: Question,
    choose: Callable[[Form], Format],
    engine: Engine,
) -> Answer:
    prefixes = {**CATALOG_PREFIXES, **release.ontology.prefixes}
    query = parse_query(question.text, prefixes)
    query = replace(query, dataset=question.dataset or query.dataset)
    if question.arguments or parameters_of(question.text, prefixes):
        raise Unsupported("A catalogue query takes no parameters", "Write the values in its text.")
    format = choose(query.form)
    is_graph = query.form not in ("SELECT", "ASK")
    written = "nt" if is_graph else "json" if format.binary else format.name
    seconds = engine.limits.timeout or DEFAULT_TIMEOUT
    room = max(engine.spools.limit - engine.spools.used, 0)
    body: IO[bytes] = engine.spool()
    with engine.spool() as raw:
        evaluate(quads, question.text, query, prefixes, written, seconds, room, raw, watching)
        if format.binary:
            as_terms(raw, query, body)
            body = from_terms(body, format, engine.spool)
        elif is_graph:
            text.convert_graph(raw, format.name, prefixes, body, engine.spool)
        else:
            text.copy(raw, format.name, body)
    body.seek(0)
    return Answer(body, format, release.number)
