"""A SELECT under construction."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from bolster.model.terms import Var
from bolster.sql import text as sql
from bolster.sql.terms import UNBOUND, Term

Terms = Mapping[Var, Term]
# An operator may repeat its operands. Those longer than this get a column, so that the SQL grows
# in step with the query.
LONGEST_REPEATED = 160
_NAME = re.compile(r"c\d+")  # as `Names` makes them


@dataclass(frozen=True)
class Relation:
    """Solutions: `terms` are expressions over the rows of `source` that meet `where`.

    No two columns of a statement share a name, so that none needs qualifying, even when correlated.
    """

    source: str
    terms: Terms
    where: tuple[str, ...] = ()
    order: tuple[tuple[str, bool], ...] = ()  # keys, and whether each descends
    # Whether `source` is one subquery, of which every term is a plain column.
    sealed: bool = field(default=False, compare=False)

    def term(self, variable: Var) -> Term:
        return self.terms.get(variable, UNBOUND)

    def columns(self) -> list[str]:
        return list(dict.fromkeys(c for term in self.terms.values() for c in term.columns()))

    def has_plain_columns(self) -> bool:
        return all(map(_NAME.fullmatch, self.columns()))

    def filtered(self, *conditions: str) -> "Relation":
        kept = tuple(condition for condition in conditions if condition != sql.TRUE)
        return replace(self, where=self.where + kept, sealed=self.sealed and not kept)

    def with_terms(self, terms: Terms) -> "Relation":
        added = (column for term in terms.values() for column in term.columns())
        return replace(self, terms={**self.terms, **terms}, sealed=self.is_sealed_with(added))

    def is_sealed_with(self, values: Iterable[str]) -> bool:
        """Whether it has these as columns already. Each subquery takes the engine time to plan."""
        return self.sealed and set(self.columns()).issuperset(values)

    def select(self, items: Iterable[str], tail: str = "") -> str:
        where = f"WHERE {' AND '.join(dict.fromkeys(self.where))}" if self.where else ""
        lines = (f"SELECT {', '.join(items) or '1'}", f"FROM {self.source}", where, tail)
        return "\n".join(filter(None, lines))

    def order_by(self) -> str:
        keys = (f"{key} {'DESC NULLS LAST' if down else 'NULLS FIRST'}" for key, down in self.order)
        return f"ORDER BY {', '.join(keys)}" if self.order else ""


ONE_ROW = Relation("(SELECT 1)", {}, sealed=True)
NO_ROWS = Relation("(SELECT 1 WHERE FALSE)", {}, sealed=True)


class Names:
    """Hands out the column names of one statement."""

    def __init__(self, prefix: str = "c") -> None:
        self._prefix, self._numbers = prefix, count(1)

    def new(self, prefix: str = "") -> str:
        return f"{prefix or self._prefix}{next(self._numbers)}"

    def like(self, terms: Terms) -> dict[Var, Term]:
        """Terms of the same kinds, over new columns."""
        return {variable: term.map(lambda _: self.new()) for variable, term in terms.items()}

    def compact(self, relation: Relation) -> Relation:
        """The relation with terms that are cheap to repeat."""
        is_long = any(len(column) > LONGEST_REPEATED for column in relation.columns())
        return self.seal(relation) if is_long else relation

    def seal(self, relation: Relation, tail: str = "", distinct: bool = False) -> Relation:
        """The relation as a subquery, with `tail` after its WHERE."""
        if relation.sealed and not tail and not distinct:
            return relation
        keys = (key for key, _ in relation.order)
        names = {value: self.new() for value in dict.fromkeys((*relation.columns(), *keys))}
        query = relation.select((f"{value} AS {name}" for value, name in names.items()), tail)
        return Relation(
            f"({query.replace('SELECT', 'SELECT DISTINCT', 1) if distinct else query})",
            {variable: term.map(names.__getitem__) for variable, term in relation.terms.items()},
            order=tuple((names[key], down) for key, down in relation.order),
            sealed=True,
        )
