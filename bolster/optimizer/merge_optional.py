"""Read an OPTIONAL's values from the row that its left side already scans."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.model.facts import Facts
from bolster.optimizer.same_row import PAIRINGS, Pairs, into_host, joined


def merge_optional(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound when a left solution has at most one match on the right, and that in its own row."""
    match plan:
        case n.LeftJoin(left, n.Match() as right, None):
            found = (into_host(left, right, p, _combine, facts) for p in PAIRINGS)
            return next(filter(None, found), plan)
        case _:
            return plan


def _combine(host: n.Match, pairs: Pairs) -> n.Plan:
    return replace(host, scans=tuple(_guarded(s, other) if other else s for s, other in pairs))


def _guarded(scan: n.Scan, other: n.Scan) -> n.Scan:
    added, guard = joined(scan, other)
    guarded = tuple(replace(b, guard=guard | (b.guard or frozenset())) for b in added)
    return replace(scan, bindings=scan.bindings + guarded)
