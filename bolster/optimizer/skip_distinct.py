"""Leave out the removal of duplicates from a match that has none."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.model.facts import Facts, Unique
from bolster.model.views import RowNode, Stored
from bolster.optimizer.same_row import one_row_each, producer

# Wider matches are seldom asked for twice, so that a proof would cost more than it saves.
_MOST_VARIABLES = 3


def skip_distinct(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound when some of the variables already tell every row of every scan from the others."""
    if isinstance(plan, n.Match) and (_by_node(plan, facts) or _by_all_terms(plan, facts)):
        return replace(plan, unique=True)
    return plan


def _by_node(plan: n.Match, facts: Facts) -> bool:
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
