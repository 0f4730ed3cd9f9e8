"""Leave out the removal of duplicates from a match that has none."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.model.facts import Facts, Unique
from bolster.model.terms import Iri
from bolster.model.views import RowNode, Stored, TermMap
from bolster.optimizer.same_row import one_row_each, producer

# Wider matches are seldom asked for twice, so that a proof would cost more than it saves.
_MOST_VARIABLES = 3


def skip_distinct(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound when some of the variables already tell every row of every scan from the others."""
    if not isinstance(plan, n.Match) or plan.unique or any(scan.part for scan in plan.scans):
        return plan
    parts = _disjoint_parts(plan)
    # With many parts, only proofs of keys are worth making: other queries use those too.
    unique = all(
        unique_by_node(p, facts) or (len(parts) == 1 and _by_all_terms(p, facts)) for p in parts
    )
    return replace(plan, unique=True) if unique else plan


def _disjoint_parts(plan: n.Match) -> list[n.Match]:
    """Scans that bind a variable to different IRIs, such as two predicates, share no solution."""
    for variable in plan.variables:
        terms = [scan.term(variable) for scan in plan.scans]
        if all(isinstance(term, Iri) for term in terms) and len(set(terms)) > 1:
            parts: dict[TermMap, list[n.Scan]] = {}
            for term, scan in zip(terms, plan.scans, strict=True):
                parts.setdefault(term, []).append(scan)
            return [
                smaller
                for scans in parts.values()
                for smaller in _disjoint_parts(replace(plan, scans=tuple(scans)))
            ]
    return [plan]


def unique_by_node(plan: n.Match, facts: Facts) -> bool:
    options = ({producer(scan, variable) for scan in plan.scans} for variable in plan.variables)
    apart = [producers for producers in options if len(producers) == len(plan.scans)]
    apart.sort(key=lambda producers: not all(isinstance(term, RowNode) for _, term in producers))
    return any(one_row_each(producers, facts) for producers in apart)


def _by_all_terms(plan: n.Match, facts: Facts) -> bool:
    producers = {(s.wrapper, tuple(s.term(v) for v in plan.variables)) for s in plan.scans}
    return (
        1 < len(plan.variables) <= _MOST_VARIABLES
        and len(producers) == len(plan.scans)
        and not any(isinstance(term, Stored) for _, terms in producers for term in terms)
        and facts.holds(Unique(frozenset(producers)))
    )
