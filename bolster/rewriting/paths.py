"""Property paths as joins, unions and closures (sections 18.2.2.4 and 18.4)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain, in_scope
from bolster.algebra.traverse import expressions, subexpressions, walk
from bolster.model.terms import Iri, Var

Fresh = Callable[[], Var]


def expand(triple: n.Triple, fresh: Fresh) -> n.Plan:
    """The pattern as a plan whose every Bgp holds one triple, plain or repeated."""
    subject, target = triple.subject, triple.object
    match triple.predicate:
        case n.Inverse(path):
            return expand(n.Triple(target, path, subject), fresh)
        case n.Sequence(steps):
            stops = [subject, *(fresh() for _ in steps[1:]), target]
            legs = map(n.Triple, stops, steps, stops[1:])
            return n.join(*(expand(leg, fresh) for leg in legs))
        case n.Alternative(options):
            return n.union(*(expand(n.Triple(subject, each, target), fresh) for each in options))
        case n.NegatedSet(excluded):
            other = fresh()
            outside = n.Call("!", (n.Call("IN", (other, *excluded)),))
            return n.Filter(n.Bgp((n.Triple(subject, other, target),)), outside)
        case n.Repeat(n.Repeat(path, zero, many), outer_zero, outer_many):
            merged = n.Repeat(path, zero or outer_zero, many or outer_many)
            return expand(n.Triple(subject, merged, target), fresh)
        case _:
            return n.Bgp((triple,))


def may_be_empty(path: n.Path) -> bool:
    match path:
        case n.Repeat(inner, zero):
            return zero or may_be_empty(inner)
        case n.Inverse(inner):
            return may_be_empty(inner)
        case n.Sequence(steps):
            return all(map(may_be_empty, steps))
        case n.Alternative(options):
            return any(map(may_be_empty, options))
        case _:
            return False


def repeats(plan: n.Plan) -> Iterator[n.Triple]:
    """The repeated paths of an expanded plan."""
    for node in walk(plan):
        if isinstance(node, n.Bgp):
            yield from (t for t in node.triples if isinstance(t.predicate, n.Repeat))


@dataclass(frozen=True)
class Neighbour:
    """A pattern that solutions will be joined with: walks need start only from its terms."""

    written: n.Plan
    rewritten: n.Plan


def seeds_for(variable: Var, neighbours: tuple[Neighbour, ...]) -> tuple[n.Plan, bool] | None:
    """A plan with every useful value of the variable, and whether all are nodes of the graph."""
    usable = [each for each in neighbours if _repeatable(each.rewritten)]
    givers = [each for each in usable if variable in certain(each.rewritten)]
    if not givers:
        return None
    plain = [each for each in usable if not any(repeats(each.written))]
    # Joining in other closures would copy their seeds too, and double the plan at each step.
    chosen = _connected(variable, plain) if any(g in plain for g in givers) else givers[:1]
    are_nodes = any(variable in _nodes(each.written) for each in chosen)
    return n.join(*(each.rewritten for each in chosen)), are_nodes


def _connected(variable: Var, neighbours: list[Neighbour]) -> list[Neighbour]:
    reached, found = {variable}, []
    rest = [(each, set(in_scope(each.rewritten))) for each in neighbours]
    while near := [(each, scope) for each, scope in rest if scope & reached]:
        rest = [(each, scope) for each, scope in rest if not scope & reached]
        found += [each for each, _ in near]
        reached = reached.union(*(scope for _, scope in near))
    return found


def _nodes(plan: n.Plan) -> set[n.PatternTerm]:
    """Terms that every solution takes from a subject or object in the active graph."""
    match plan:
        case n.Bgp((n.Triple(subject, predicate, target),)):
            ends = {subject, target}
            if isinstance(predicate, Var | Iri) or not may_be_empty(predicate):
                return ends
            return {end for end in ends if isinstance(end, Var) and end.hidden}
        case n.Join(operands):
            return set().union(*map(_nodes, operands))
        case n.Union(operands):
            return set.intersection(*map(_nodes, operands))
        case n.Filter(inner) | n.Extend(inner) | n.LeftJoin(inner) | n.Minus(inner):
            return _nodes(inner)
        case _:
            return set()


def _repeatable(plan: n.Plan) -> bool:
    """Whether running it twice gives the same solutions."""
    for node in walk(plan):
        if isinstance(node, n.Slice | n.Group):
            return False
        calls = (e for x in expressions(node) for e in subexpressions(x) if isinstance(e, n.Call))
        if any(call.name in n.VOLATILE for call in calls):
            return False
    return True
