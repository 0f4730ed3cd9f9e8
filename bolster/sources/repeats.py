"""Setting apart the few rows whose key repeats, so that the others can be read as a keyed table.

Leaving them out by a join in every query makes a scan half as slow again. So the other rows are
copied, once for each version of the data.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from bolster.algebra import nodes as n
from bolster.engines.duck import Session
from bolster.model.facts import ROW_COLUMN, Parts, Producer, Table
from bolster.model.terms import Literal, Var
from bolster.model.views import RowNode, presence
from bolster.sources.cache import Cache, digest, replacing
from bolster.sources.parquet_files import read_parquet
from bolster.sql import text as sql
from bolster.sql.compiler import compile_plan
from bolster.vocabulary import INTEGER

NODE, PLACE, _ROW = Var("node"), Var("place"), Var("row")


def nodes_of(producers: Sequence[Producer]) -> n.Match:
    """For each row that gives a node: that, the producer's place in the list, and the row."""
    variables = (NODE, PLACE, _ROW)
    scans = (
        n.Scan(
            wrapper,
            tuple(map(n.Binding, variables, (node, Literal(str(i), INTEGER), RowNode("", "")))),
            presence(node),
        )
        for i, (wrapper, node) in enumerate(producers)
    )
    return n.Match(variables, tuple(scans), unique=True)


class Repeats:
    """Of producers that are each of another wrapper. Files are written when first asked for."""

    def __init__(
        self,
        producers: frozenset[Producer],
        tables: Mapping[str, Table],
        session: Session,
        cache: Cache,
    ) -> None:
        self._producers = sorted(producers, key=lambda producer: producer[0])
        self._wrappers = [wrapper for wrapper, _ in self._producers]
        self._tables, self._session, self._cache = tables, session, cache
        self._name = digest(self._producers)
        self._version = digest([tables[wrapper].version for wrapper in self._wrappers])

    @cached_property
    def _marks(self) -> str:
        """The producer and number of each row whose node repeats, and whether it is a later one."""
        rows = compile_plan(nodes_of(self._producers), self._tables)
        keys = list(rows.term(NODE).columns())
        listed = ", ".join(keys)
        (place,), (_, row) = rows.term(PLACE).columns(), rows.term(_ROW).columns()
        nodes = rows.select(
            (f"{k} AS r{k}" for k in keys), f"GROUP BY {listed} HAVING count(*) > 1"
        )
        same = sql.and_(*(f"{key} IS NOT DISTINCT FROM r{key}" for key in keys))
        later = f"row_number() OVER (PARTITION BY {listed} ORDER BY {place}, {row}) > 1"
        query = (
            f"SELECT {place} AS place, {row} AS marked, {later} AS later "
            f"FROM {rows.source} JOIN ({nodes}) ON {same}"
        )
        return self._written(self._wrappers[0], "marks", query)

    def _marked(self, wrapper: str, test: str = sql.TRUE) -> str:
        own = sql.and_(f"place = {self._wrappers.index(wrapper)}", test)
        return f"({ROW_COLUMN} IN (SELECT marked FROM {self._marks} WHERE {own}))"

    def repeated(self, wrapper: str) -> str:
        query = f"FROM {self._tables[wrapper].sql} WHERE {self._marked(wrapper)}"
        return self._written(wrapper, "repeated", query)

    def parts(self) -> dict[str, Parts]:
        places = self._session.rows(f"SELECT DISTINCT place FROM {self._marks} ORDER BY place")
        return {(wrapper := self._wrappers[i]): self._parts(wrapper) for (i,) in places}

    def _parts(self, wrapper: str) -> Parts:
        query = (
            f"SELECT *, {self._marked(wrapper)} AS _repeats FROM {self._tables[wrapper].sql} "
            f"WHERE NOT {self._marked(wrapper, 'later')}"
        )
        first = self._written(wrapper, "first", query)
        return Parts(f"(FROM {first} WHERE NOT _repeats)", self.repeated(wrapper), first)

    def _written(self, wrapper: str, role: str, query: str) -> str:
        # An entry that starts with its table's version is dropped with that version.
        version = self._tables[wrapper].version
        own = version if version.isalnum() else digest(version)
        name = f"{own}.{self._name}.{role}.{self._version}"
        target = self._cache.path(wrapper, f"{name}.parquet")

        def write() -> None:
            for outdated in target.parent.glob(f"*.{self._name}.{role}.*"):
                with suppress(OSError):
                    outdated.unlink()
            with replacing(target) as draft:
                self._session.rows(f"COPY ({query}) TO {sql.string(str(draft))} (FORMAT parquet)")

        self._cache.remember(wrapper, name, write, target)
        return read_parquet([str(target)])
