"""Questions about the values of fields, each answered by the engine over all rows."""

from collections.abc import Sequence
from functools import cache

from bolster.engines.duck import Session
from bolster.interchange.suggest.model import Field, Source
from bolster.sql import text as sql

MOST = 0.5  # the share of values that two fields of one meaning have in common


class Values:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._count = cache(lambda query: int(session.row(f"SELECT count(*) FROM ({query})")[0]))

    def distinct(self, source: Source, fields: Sequence[Field]) -> int:
        return self._count(_distinct(source, fields))

    def is_unique(self, source: Source, fields: Sequence[Field]) -> bool:
        complete = all(each.complete for each in fields)
        return complete and self.distinct(source, fields) == source.rows

    def shared(
        self, source: Source, fields: Sequence[Field], other: Source, others: Sequence[Field]
    ) -> int:
        """How many of the distinct values are on both sides."""
        return self._count(f"{_distinct(source, fields)} INTERSECT {_distinct(other, others)}")

    def among_keys(self, source: Source, fields: Sequence[Field], others: Sequence[Source]) -> int:
        """How many of the distinct values are a key of any of the others."""
        keys = " UNION ALL ".join(_distinct(each, each.key) for each in others)
        return self._count(f"{_distinct(source, fields)} INTERSECT ({keys})")

    def overlap(self, source: Source, field: Field, other: Source, another: Field) -> float:
        """The share of the smaller set of values that is in the larger. Few values tell nothing."""
        fewer = min(self.distinct(source, [field]), self.distinct(other, [another]))
        return self.shared(source, [field], other, [another]) / fewer if fewer > 2 else 0

    def any(self, table: str, condition: str) -> bool:
        return bool(self.session.rows(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1"))


def _distinct(source: Source, fields: Sequence[Field]) -> str:
    names = [each.sql for each in fields]
    filled = sql.and_(*map(sql.not_null, names))
    return f"SELECT DISTINCT {', '.join(names)} FROM {source.table} WHERE {filled}"
