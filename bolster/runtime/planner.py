"""The stages that need no data: from a question's text to a plan over the wrappers."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from bolster.algebra import nodes as n
from bolster.algebra.substitute import substitute
from bolster.model.release import Release
from bolster.optimizer import simplify
from bolster.results.answer import Question
from bolster.rewriting import Index, rewrite
from bolster.runtime.needs import Needs, needs_of
from bolster.sparql import parse_query
from bolster.sparql.parameters import bind_arguments
from bolster.sql.relation import Relation

_MOST_CACHED = 256
_LONGEST_CACHED = 100_000
_RECURSION_LIMIT = 20_000  # plans are walked recursively; the parser's limits keep within this


@dataclass(frozen=True)
class Compiled:
    versions: dict[str, str]  # of the tables that it holds for
    plan: n.Plan
    relation: Relation
    statements: Sequence[Mapping[str, object]] = ()  # those that databases were sent for it


@dataclass
class Planned:
    query: n.Query
    plan: n.Plan
    needs: Needs
    compiled: Compiled | None = None  # the last time that it ran


class Planner:
    def __init__(self, release: Release) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
        self._prefixes = release.ontology.prefixes
        self._index = Index(release)
        self._cached = lru_cache(_MOST_CACHED)(self._plan)

    def plan(self, question: Question) -> Planned:
        plan = self._cached if len(question.text) < _LONGEST_CACHED else self._plan
        return plan(
            question.text, tuple(question.arguments.items()), question.dataset, question.optimize
        )

    def _plan(
        self,
        text: str,
        given: tuple[tuple[str, str], ...],
        dataset: n.Dataset | None,
        optimize: bool,
    ) -> Planned:
        query = parse_query(text, self._prefixes)
        if arguments := bind_arguments(text, dict(given), self._prefixes):
            query = substitute(query, arguments)
        query = replace(query, dataset=dataset or query.dataset)
        plan = rewrite(query, self._index)
        plan = simplify(plan) if optimize else plan
        return Planned(query, plan, needs_of(plan))
