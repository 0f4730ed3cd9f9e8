"""Property paths as joins, unions and closures (sections 18.2.2.4 and 18.4)."""

from collections.abc import Callable, Iterator

from bolster.algebra import nodes as n
from bolster.algebra.traverse import walk
from bolster.model.terms import Var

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
