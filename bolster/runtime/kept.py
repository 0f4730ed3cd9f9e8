"""Where materializations meet a query. The tuning loop gives the other side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from bolster.algebra import nodes as n
from bolster.model.facts import Table
from bolster.model.release import Release
from bolster.model.terms import Constant
from bolster.sql.relation import Relation

Unfold = Callable[[n.Query], n.Plan]
# Applies a predicate to one of the query's constants. A plan that is cached for other constants
# holds for those that give the same outcomes.
Test = Callable[[Constant, Callable[[Constant], bool]], bool]


@dataclass(frozen=True, eq=False)
class Rewriting:
    """A plan that reads materializations. Their files stay for as long as it is referred to."""

    plan: n.Plan  # yet to be optimized
    relations: Mapping[str, Relation]
    is_intact: Callable[[], bool]  # whether the files are still as they were written

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.relations)


class Kept(Protocol):
    def generation(self) -> object:
        """Differs whenever `rewrite` may give another result. None if nothing is kept."""

    def rewrite(
        self,
        release: Release,
        unfold: Unfold,
        query: n.Query,
        plan: n.Plan,
        shape: str,
        tables: Mapping[str, Table],
        test: Test,
    ) -> Rewriting | None:
        """`plan` is the query's own, and `tables` are those of the wrappers that it needs."""

    def failed(self, rewriting: Rewriting) -> None:
        """Drops whichever of its materializations is damaged."""
