"""When two matches that share a node can take their solutions from one row of one wrapper."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope, mentioned
from bolster.model.facts import Determined, Disjoint, Facts, Producer, unique
from bolster.model.shapes import shape_of
from bolster.model.terms import Iri, Literal, Var
from bolster.model.views import (
    Attribute,
    Condition,
    KeyedNode,
    RowNode,
    Same,
    TermMap,
    implies,
    presence,
)

# Each scan of the host, with the scan of the guest that reads the same rows, if it has one.
Pairs = list[tuple[n.Scan, n.Scan | None]]
Pairing = Callable[[n.Match, n.Match, Var, Facts], Pairs | None]


def producer(scan: n.Scan, node: Var) -> Producer:
    return scan.wrapper, scan.term(node)


def one_row_each(producers: Iterable[Producer], facts: Facts) -> bool:
    """Whether every node that the producers give comes from just one row of just one of them."""
    keyed = {(wrapper, term) for wrapper, term in producers if not isinstance(term, RowNode)}
    if not all(isinstance(term, KeyedNode) for _, term in keyed):
        return False
    return not keyed or facts.holds(unique(keyed))


def rows_agree(plan: n.Match, node: Var, others: Iterable[Producer], facts: Facts) -> bool:
    """Whether all rows that give one node, there or in the others, give the match one solution."""
    producers = frozenset({*others, *(producer(scan, node) for scan in plan.scans)})
    if not all(isinstance(term, KeyedNode) for _, term in producers):
        return False
    claims: list[Determined] = []
    for scan in plan.scans:
        if scan.reads_row():
            return False
        bindings = tuple(binding for binding in scan.bindings if binding.variable != node)
        read = n.Scan("", bindings, scan.conditions - presence(scan.term(node))).attributes()
        claims += (Determined(producer(scan, node), each) for each in sorted(read, key=repr))
    return all(map(facts.holds, claims)) and (
        len(producers) == 1 or facts.holds(Disjoint(producers))
    )


def by_unique_node(host: n.Match, guest: n.Match, node: Var, facts: Facts) -> Pairs | None:
    """Sound when each node has one row: whatever both say of a node, that row says."""
    return _paired(host, guest, node, lambda producers: one_row_each(producers, facts))


def by_agreeing_rows(host: n.Match, guest: n.Match, node: Var, facts: Facts) -> Pairs | None:
    """Sound when a node's rows all say the same of what the guest reads: any of them will do."""
    return _paired(host, guest, node, lambda producers: rows_agree(guest, node, producers, facts))


def _paired(
    host: n.Match, guest: n.Match, node: Var, is_proven: Callable[[set[Producer]], bool]
) -> Pairs | None:
    guests = {producer(scan, node): scan for scan in guest.scans}
    hosts = {producer(scan, node) for scan in host.scans}
    if len(guests) < len(guest.scans) or hosts.isdisjoint(guests):
        return None
    if not is_proven(hosts | guests.keys()):
        return None
    return [(scan, guests.get(producer(scan, node))) for scan in host.scans]


def by_identity(host: n.Match, guest: n.Match, node: Var, facts: Facts) -> Pairs | None:
    """Sound when the guest says only what the node's identity settles, such as its class or key,
    and every row of the host says the same. Then no other row can add to it, or differ.
    """
    if len(in_scope(guest)) > len(guest.variables):
        return None
    said = {said_by_identity(scan, node) for scan in guest.scans}
    if len(said) > 1 or None in said:
        return None
    guests: dict[Producer, list[n.Scan]] = {}
    for scan in guest.scans:
        guests.setdefault(producer(scan, node), []).append(scan)
    pairs: Pairs = []
    for scan in host.scans:
        options = guests.get(producer(scan, node), ())
        found = next((o for o in options if implies(scan.conditions, about_row(o, node))), None)
        if found is None:
            return None
        pairs.append((scan, found))
    return pairs


PAIRINGS: tuple[Pairing, ...] = (by_identity, by_unique_node, by_agreeing_rows)


def tests_identity(condition: Condition, node: TermMap) -> bool:
    """Whether it compares the node, or a part of its key, with a constant."""
    keys = node.keys if isinstance(node, KeyedNode) else ()
    return (
        isinstance(condition, Same)
        and condition.left in (node, *keys)
        and isinstance(condition.right, Iri | Literal)
    )


def about_row(scan: n.Scan, node: Var) -> list[Condition]:
    return [c for c in scan.conditions if not tests_identity(c, scan.term(node))]


def said_by_identity(scan: n.Scan, node: Var) -> Hashable | None:
    """The scan's bindings and tests as functions of the node alone; None if they are not."""
    identity = scan.term(node)

    def function(term: TermMap) -> Hashable | None:
        if term == identity:
            return "node"
        if isinstance(term, Iri | Literal):
            return term
        if not (isinstance(identity, KeyedNode) and isinstance(term, Attribute)):
            return None
        if term not in identity.keys or not identity.template.injective(numeric=False):
            return None
        # With no range, the text "5" and the number 5 may both be the key of one node.
        return (
            shape_of(identity),
            identity.template,
            identity.keys.index(term),
            term.datatype or (scan.wrapper, term),
        )

    bindings = {(b.variable, function(b.term)) for b in scan.bindings}
    if any(value is None for _, value in bindings):
        return None
    tests = (c for c in scan.conditions if isinstance(c, Same) and tests_identity(c, identity))
    tested = {(function(test.left), test.right) for test in tests}
    if any(value is None for value, _ in tested):
        return None
    return frozenset(bindings), frozenset(tested)


def joined(host: n.Scan, guest: n.Scan) -> tuple[tuple[n.Binding, ...], frozenset[Condition]]:
    """What the guest adds to a scan of the same rows: new bindings, and conditions."""
    terms = {binding.variable: binding.term for binding in host.bindings}
    added = tuple(b for b in guest.bindings if b.variable not in terms)
    shared = ((terms[b.variable], b.term) for b in guest.bindings if b.variable in terms)
    conditions = guest.conditions | {Same(a, b) for a, b in shared if a != b}
    return added, frozenset(c for c in conditions if not implies(host.conditions, [c]))


def into_host(
    plan: n.Plan,
    guest: n.Match,
    pairing: Pairing,
    combine: Callable[[n.Match, Pairs], n.Plan],
    facts: Facts,
) -> n.Plan | None:
    """The plan with the guest combined into a match that all of its solutions come from.

    The plan must not mention the guest's other variables, since they would be bound earlier.
    """
    known = mentioned(plan)
    shared = [variable for variable in in_scope(guest) if variable in known]
    if not shared or not set(shared) <= set(guest.variables):
        return None

    def visit(node: n.Plan) -> n.Plan | None:
        if isinstance(node, n.Match):
            if not set(shared) <= set(node.variables):
                return None
            found = (pairing(node, guest, variable, facts) for variable in shared)
            pairs = next((each for each in found if each is not None), None)
            return None if pairs is None else combine(node, pairs)
        if isinstance(node, n.Join):
            for i, operand in enumerate(node.operands):
                if merged := visit(operand):
                    return n.join(*node.operands[:i], merged, *node.operands[i + 1 :])
        elif isinstance(node, n.Filter | n.Extend) and (merged := visit(node.plan)):
            return replace(node, plan=merged)
        elif isinstance(node, n.LeftJoin | n.Minus) and (merged := visit(node.left)):
            return replace(node, left=merged)
        return None

    return visit(plan)
