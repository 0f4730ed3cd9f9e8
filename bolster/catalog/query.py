"""Users' queries over the catalogue, which the RDF store answers in a process of its own."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import IO, Any

import pyoxigraph as ox

from bolster.algebra.nodes import Query
from bolster.catalog import evaluator
from bolster.errors import Exhausted, InvalidInput
from bolster.model.terms import BLANK_TAG, IRI_TAG
from bolster.sparql.tokens import tokenize

DEFAULT_TIMEOUT = 60.0  # seconds


def evaluate(
    quads: bytes,
    text: str,
    query: Query,
    prefixes: Mapping[str, str],
    format: str,
    seconds: float,
    room: int,
    out: IO[bytes],
    watching: Callable[[Callable[[], None], float], AbstractContextManager[None]],
) -> None:
    """`query` is `text` as Bolster's parser read it, which refuses Update and SERVICE."""
    task = {
        "query": _respelled(text),
        "prefixes": dict(prefixes),
        "default": query.dataset and query.dataset.default,
        "named": query.dataset and query.dataset.named,
        "format": format,
        "seconds": seconds,
        "room": room,
    }
    command, pipe = [sys.executable, "-P", evaluator.__file__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=out, stderr=pipe) as done:
        try:
            with watching(done.kill, seconds):
                _, complaint = done.communicate(json.dumps(task).encode() + b"\n" + quads)
        finally:
            done.kill()
    if done.returncode == evaluator.REFUSED:
        cause = complaint.decode(errors="replace")[:300]
        if re.search("File too large|No space left", cause):
            remedy = "Ask for less, or raise engine.spool_limit in bolster.toml."
            raise Exhausted("There is no room on the disk for the answer", remedy)
        raise InvalidInput(f"The catalogue cannot answer this: {cause}", "Correct the query.")
    if done.returncode:
        raise InvalidInput("The query is too deep or too large for the catalogue", "Simplify it.")
    out.seek(0)


def _respelled(text: str) -> str:
    """Only the tokens that were checked, so that both parsers see one query."""
    tokens = tokenize(text.removeprefix("\ufeff"))
    # The store refuses a space between some functions and their arguments.
    return "".join(token.text if token.key == "(" else f" {token.text}" for token in tokens)


def as_terms(answer: IO[bytes], query: Query, out: IO[bytes]) -> None:
    """From SPARQL results JSON, or for a graph from N-Triples, to Bolster's exact Arrow form."""
    import pyarrow as pa

    from bolster.results.terms import write_terms

    names, rows = _rows(answer, query)
    columns = []
    for i in range(len(names)):
        columns.append(pa.array([row[i] and row[i].value for row in rows], pa.string()))
        columns.append(pa.array([row[i] and _tag(row[i]) for row in rows], pa.string()))
    table = pa.table(columns or [pa.nulls(len(rows))], list(map(str, range(len(columns) or 1))))
    write_terms(table.to_reader(), query.form, names, [None] * len(names), out)


def _rows(answer: IO[bytes], query: Query) -> tuple[list[str], list[list[Any]]]:
    if query.form == "ASK":
        return ["boolean"], [[ox.Literal(json.load(answer)["boolean"])]]
    if query.form == "SELECT":
        names = [variable.name for variable in query.variables]
        solutions: Any = ox.parse_query_results(answer.read(), ox.QueryResultsFormat.JSON)
        return names, [[solution[name] for name in names] for solution in solutions]
    quads = ox.parse(answer.read(), ox.RdfFormat.N_TRIPLES, lenient=True)
    return ["subject", "predicate", "object"], [list(quad.triple) for quad in quads]


def _tag(term: Any) -> str:
    if isinstance(term, ox.Literal):
        return f"@{term.language}" if term.language else term.datatype.value
    return IRI_TAG if isinstance(term, ox.NamedNode) else BLANK_TAG
