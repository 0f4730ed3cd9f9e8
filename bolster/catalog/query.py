"""Users' queries over the catalogue, which the RDF store itself answers."""

from collections.abc import Mapping
from typing import IO, Any

import pyoxigraph as ox

from bolster.algebra.nodes import Dataset, Query
from bolster.catalog.store import Catalog
from bolster.errors import InvalidInput
from bolster.model.terms import BLANK_TAG, IRI_TAG
from bolster.results.formats import Format
from bolster.sparql.tokens import tokenize

# The store's parser and planner recurse, and a long chain of operators would end the process.
MAX_TOKENS = 1000


def answer(
    catalog: Catalog,
    text: str,
    query: Query,
    dataset: Dataset | None,
    prefixes: Mapping[str, str],
    format: Format,
    out: IO[bytes],
) -> None:
    """`query` is `text` as Bolster's parser read it, which refuses SERVICE and deep nesting."""
    tokens = tokenize(text)
    if len(tokens) > MAX_TOKENS:
        raise InvalidInput(f"A catalogue query has at most {MAX_TOKENS:,} tokens", "Shorten it.")
    graphs: dict[str, Any] = {"use_default_graph_as_union": query.dataset is None}
    try:
        if dataset:
            default, named = (
                list(map(ox.NamedNode, each)) for each in (dataset.default, dataset.named)
            )
            graphs = {"default_graph": default, "named_graphs": named}
        # Only the tokens that were checked are passed on, so that both parsers see one query.
        checked = " ".join(token.text for token in tokens)
        results: Any = catalog.store.query(checked, prefixes=dict(prefixes), **graphs)
        _write(results, query, format, out)
        return
    except (SyntaxError, ValueError, RuntimeError, OSError) as error:
        cause = f"The catalogue cannot answer this: {error}"
    # Raised out here: a traceback would keep the iterator, which aborts if another thread drops it.
    results = None
    raise InvalidInput(cause, "Correct the query.")


def _write(results: Any, query: Query, format: Format, out: IO[bytes]) -> None:
    if not format.binary:
        is_graph = isinstance(results, ox.QueryTriples)
        results.serialize(
            out, (ox.RdfFormat if is_graph else ox.QueryResultsFormat).from_extension(format.name)
        )
        return
    import pyarrow as pa

    from bolster.results.tables import write_terms

    if isinstance(results, ox.QueryBoolean):
        names, rows = ["boolean"], [[ox.Literal(bool(results))]]
    elif isinstance(results, ox.QueryTriples):
        names, rows = ["subject", "predicate", "object"], [list(triple) for triple in results]
    else:
        names = [variable.name for variable in query.variables]
        rows = [[solution[name] for name in names] for solution in results]
    columns = []
    for i in range(len(names)):
        columns.append(pa.array([row[i] and row[i].value for row in rows], pa.string()))
        columns.append(pa.array([row[i] and _tag(row[i]) for row in rows], pa.string()))
    table = pa.table(columns or [pa.nulls(len(rows))], list(map(str, range(len(columns) or 1))))
    write_terms(table.to_reader(), query.form, names, [None] * len(names), out)


def _tag(term: Any) -> str:
    if isinstance(term, ox.Literal):
        return f"@{term.language}" if term.language else term.datatype.value
    return IRI_TAG if isinstance(term, ox.NamedNode) else BLANK_TAG
