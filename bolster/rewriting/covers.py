"""The plan read as a union of conjunctive queries (UCQ), without multiplying it out."""

from collections.abc import Iterator
from itertools import islice
from math import prod

from bolster.algebra import nodes as n
from bolster.algebra.traverse import inputs

_MOST_TRIES = 20_000


def count_conjunctive_queries(plan: n.Plan) -> int:
    match plan:
        case n.Match(scans=scans):
            return len(scans)
        case n.Values(rows=rows):
            return int(bool(rows))
        case n.Union(operands):
            return sum(map(count_conjunctive_queries, operands))
        case n.Minus(left):
            return count_conjunctive_queries(left)
        case _:
            return prod(map(count_conjunctive_queries, inputs(plan)))


def minimal_covers(plan: n.Plan, most: int) -> list[list[str]]:
    """The first sets of wrappers that can give a solution, and of which none can be left out."""
    found: dict[frozenset[str], None] = {}
    for cover in islice(_extensions([plan], frozenset()), _MOST_TRIES):
        if cover and cover not in found and not any(_covers(plan, cover - {w}) for w in cover):
            found[cover] = None
            if len(found) == most:
                break
    return [sorted(cover) for cover in found]


def _required(plan: n.Plan) -> tuple[n.Plan, ...]:
    return inputs(plan)[:1] if isinstance(plan, n.LeftJoin | n.Minus) else inputs(plan)


def _covers(plan: n.Plan, wrappers: frozenset[str]) -> bool:
    match plan:
        case n.Match(scans=scans):
            return any(scan.wrapper in wrappers for scan in scans)
        case n.Union(operands):
            return any(_covers(operand, wrappers) for operand in operands)
        case _:
            return all(_covers(each, wrappers) for each in _required(plan))


def _extensions(pending: list[n.Plan], chosen: frozenset[str]) -> Iterator[frozenset[str]]:
    """Supersets of `chosen` that cover all the pending plans."""
    while pending and _covers(pending[0], chosen):
        pending = pending[1:]
    match pending:
        case []:
            yield chosen
        case [n.Match(scans=scans), *rest]:
            for wrapper in dict.fromkeys(scan.wrapper for scan in scans):
                yield from _extensions(rest, chosen | {wrapper})
        case [n.Union(operands), *rest]:
            for operand in operands:
                yield from _extensions([operand, *rest], chosen)
        case [first, *rest]:
            yield from _extensions([*_required(first), *rest], chosen)
