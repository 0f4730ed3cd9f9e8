"""An answer in Python."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bolster.model.datatypes import canonical
from bolster.model.terms import BLANK_TAG, IRI_TAG
from bolster.results.answer import Answer
from bolster.results.tables import TermColumn, Terms
from bolster.vocabulary import STRING

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import rdflib


class Result:
    """SELECT's rows, ASK's one truth value, or a graph's triples.

    Iterating gives a dict of plain values for each row. `left_out` says what was skipped.
    """

    def __init__(self, answer: Answer) -> None:
        with answer.body:
            self.terms = Terms.read(answer.body)
        self.release = answer.release
        self.left_out = answer.left_out

    @property
    def variables(self) -> list[str]:
        return [column.name for column in self.terms.columns]

    def __len__(self) -> int:
        return self.terms.length

    def __bool__(self) -> bool:
        return bool(next(iter(self))["boolean"]) if self.terms.form == "ASK" else len(self) > 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if not self.variables:
            return ({} for _ in range(len(self)))
        return (row for batch in self.to_arrow().to_batches() for row in batch.to_pylist())

    def __repr__(self) -> str:
        return f"<Result of {self.terms.form}: {len(self):,} rows of {', '.join(self.variables)}>"

    def to_arrow(self) -> "pyarrow.Table":
        return self.terms.table()

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        # Arrow's types keep an integer column with a null from turning into floats.
        return self.to_arrow().to_pandas(types_mapper=pandas.ArrowDtype)

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self.to_arrow())

    def to_rdflib(self) -> "rdflib.query.Result":
        """With exact RDF terms. For CONSTRUCT and DESCRIBE, its `graph` has the triples."""
        import rdflib

        result = rdflib.query.Result(self.terms.form)
        columns = [_rdflib_terms(column) for column in self.terms.columns]
        rows: list[Any] = list(zip(*columns, strict=True)) if columns else [()] * len(self)
        if self.terms.form == "ASK":
            result.askAnswer = bool(self)
        elif self.terms.form == "SELECT":
            result.vars = names = list(map(rdflib.Variable, self.variables))
            result.bindings = [
                {v: t for v, t in zip(names, row, strict=True) if t is not None} for row in rows
            ]
        else:
            result.graph = rdflib.Graph()
            result.graph += rows
        return result


def _rdflib_terms(column: TermColumn) -> list[Any]:
    import pyarrow
    import rdflib

    is_floating = pyarrow.types.is_floating(column.values.type)

    def term(text: str | None, tag: str) -> Any:
        if text is None:
            return None
        if tag in (IRI_TAG, BLANK_TAG):
            return rdflib.URIRef(text) if tag == IRI_TAG else rdflib.BNode(text)
        if tag.startswith("@"):
            return rdflib.Literal(text, lang=tag[1:])
        if is_floating:  # Arrow spells an exponent its own way
            text = canonical(text, tag) or text
        return rdflib.Literal(text, datatype=None if tag == STRING else tag, normalize=False)

    texts = column.texts().to_pylist()
    tags = [column.tags] * len(texts) if isinstance(column.tags, str) else column.tags.to_pylist()
    return list(map(term, texts, tags))
