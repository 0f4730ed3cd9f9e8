"""Send only the rows whose key repeats through the plan that is safe for repeated keys."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import bottom_up, map_children
from bolster.model.facts import Claim, Facts, NearlyUnique, Parts, Producer, Unique, unique
from bolster.model.terms import Var
from bolster.model.views import KeyedNode
from bolster.optimizer.merge_star import merge_star
from bolster.optimizer.same_row import producer, rows_agree, tests_identity
from bolster.optimizer.skip_distinct import skip_distinct, unique_by_node

_FEWEST_ROWS = 20_000  # below which the safe plan runs in less time than a longer one is planned


def split_repeats(plan: n.Plan, facts: Facts) -> n.Plan:
    """Sound because matches that share a node join only where it is the same. So the nodes that
    have one row, and all others, can be answered apart; and the former are keyed by definition.
    """
    if facts.size is None or not isinstance(plan, n.Join | n.Match):
        return map_children(plan, lambda child: split_repeats(child, facts))
    pending: list[n.Plan] = list(plan.operands) if isinstance(plan, n.Join) else [plan]
    done: list[n.Plan] = []
    while pending:
        first = pending.pop(0)
        if not isinstance(first, n.Match):
            done.append(split_repeats(first, facts))
        elif found := _star(first, pending, facts):
            star, split = found
            pending = [each for each in pending if not any(each is member for member in star)]
            done.append(split)
        else:
            done.append(first)
    return n.join(*done)


def _producers(star: list[n.Match], node: Var) -> frozenset[Producer]:
    return frozenset(producer(scan, node) for match in star for scan in match.scans)


def _star(
    first: n.Match, others: list[n.Plan], facts: Facts
) -> tuple[list[n.Match], n.Plan] | None:
    """The matches that read a seldom repeated node from the first's rows, and their new plan."""
    assert facts.size
    if sum(map(facts.size, {scan.wrapper for scan in first.scans})) < _FEWEST_ROWS:
        return None
    for node in first.variables:
        own = _producers([first], node)
        star = [first] + [
            each
            for each in others
            if isinstance(each, n.Match)
            and node in each.variables
            and not own.isdisjoint(_producers([each], node))
        ]
        producers = _producers(star, node)
        if (
            all(isinstance(term, KeyedNode) for _, term in producers)
            and len(producers) == len({wrapper for wrapper, _ in producers})
            and not _is_look_up(star, node)
            and (len(star) > 1 or not (first.unique or unique_by_node(first, facts)))
            and not facts.holds(unique(producers))
            and facts.holds(NearlyUnique(producers))
            and (parts := facts.parts(producers)) is not None
        ):
            return star, _split(star, node, parts, facts)
    return None


def _is_look_up(star: list[n.Match], node: Var) -> bool:
    """Its few rows are not worth a copy of the table."""
    read = (scan for match in star for scan in match.scans)
    return all(any(tests_identity(c, scan.term(node)) for c in scan.conditions) for scan in read)


def _split(star: list[n.Match], node: Var, parts: Mapping[str, Parts], facts: Facts) -> n.Plan:
    producers = _producers(star, node)
    keyed = unique(producers).producers

    def holds(claim: Claim) -> bool:
        return isinstance(claim, Unique) and claim.producers <= keyed

    as_keyed = Facts(facts.tables, holds)
    merged = merge_star(n.join(*star), as_keyed)
    merged = bottom_up(merged, lambda each: skip_distinct(each, as_keyed))
    if all(rows_agree(match, node, producers, facts) for match in star):
        return _reading(merged, parts, lambda each: each.first)
    safe = [replace(m, scans=tuple(s for s in m.scans if s.wrapper in parts)) for m in star]
    repeated = _reading(n.join(*safe), parts, lambda each: each.repeated)
    once = _reading(merged, parts, lambda each: each.once)
    return n.union(once, repeated) if all(match.scans for match in safe) else once


def _reading(plan: n.Plan, parts: Mapping[str, Parts], which: Callable[[Parts], str]) -> n.Plan:
    def narrowed(scan: n.Scan) -> n.Scan:
        return replace(scan, part=which(parts[scan.wrapper])) if scan.wrapper in parts else scan

    def one(node: n.Plan) -> n.Plan:
        if isinstance(node, n.Match):
            return replace(node, scans=tuple(map(narrowed, node.scans)))
        return node

    return bottom_up(plan, one)
