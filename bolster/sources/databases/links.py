"""Joins that a database can make, because they follow declared keys."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bolster.algebra import nodes as n
from bolster.model.datatypes import primitive
from bolster.model.views import Attribute, KeyedNode, TermMap
from bolster.sources.databases.origin import Origin
from bolster.sources.databases.schema import Column

_MOST_TABLES = 16  # in one statement


@dataclass(frozen=True)
class Member:
    """A scan in a statement. Its `key` columns equal those of the members before it."""

    scan: n.Scan
    origin: Origin
    key: tuple[Column, ...] = ()
    tests: tuple[str, ...] = ()


def paired(
    left: TermMap, one: Origin, right: TermMap, other: Origin
) -> list[tuple[Attribute, Attribute]] | None:
    """Attributes that are equal, pair by pair, exactly when the two terms are the same."""
    if isinstance(left, KeyedNode) and isinstance(right, KeyedNode):
        ours, theirs = one.told_by(left), other.told_by(right)
        alike = (left.template, left.blank) == (right.template, right.blank)
        if not (alike and len(ours) == len(theirs) == len(left.keys)):
            return None
    elif isinstance(left, Attribute) and isinstance(right, Attribute):
        ours, theirs = (left,), (right,)
    else:
        return None
    for a, b in zip(map(one.plain, ours), map(other.plain, theirs), strict=True):
        if not (a and b and a.column.family == b.column.family):
            return None
        spelled_alike = primitive(a.datatype) == primitive(b.datatype) or (a.is_text and b.is_text)
        if not (a.datatype == b.datatype or (isinstance(left, KeyedNode) and spelled_alike)):
            return None
    return list(zip(ours, theirs, strict=True))


def trees(scans: Sequence[n.Scan], origins: Mapping[str, Origin]) -> Iterator[list[Member]]:
    """Sets of joined scans, in which each row of the first meets at most one of each other."""
    left = list(scans)
    while len(left) > 1:
        tree = max((_grown(root, left, origins) for root in left), key=len)
        if len(tree) == 1:
            return
        yield tree
        taken = {member.scan.wrapper for member in tree}
        left = [scan for scan in left if scan.wrapper not in taken]


def _grown(root: n.Scan, scans: Sequence[n.Scan], origins: Mapping[str, Origin]) -> list[Member]:
    tree = [Member(root, origins[root.wrapper])]
    connection = tree[0].origin.connection
    rest = [s for s in scans if s is not root and origins[s.wrapper].connection is connection]
    while len(tree) < _MOST_TABLES:
        member = next(filter(None, (_linked(s, origins[s.wrapper], tree) for s in rest)), None)
        if member is None:
            break
        tree.append(member)
        rest.remove(member.scan)
    return tree


def _linked(scan: n.Scan, origin: Origin, tree: list[Member]) -> Member | None:
    terms = {b.variable: b.term for b in scan.bindings if b.guard is None}
    connection, tests = origin.connection, {}
    for i, member in enumerate(tree):
        for binding in (b for b in member.scan.bindings if b.guard is None and b.variable in terms):
            for a, b in paired(terms[binding.variable], origin, binding.term, member.origin) or ():
                own, other = origin.distinct_column(a), member.origin.distinct_column(b)
                if own and other and own.collation == other.collation:
                    ours = f"t{len(tree)}.{connection.name(own.name)}"
                    theirs = f"t{i}.{connection.name(other.name)}"
                    test = f"{ours} = {theirs}"
                    if own.family in ("text", "loose"):  # its key may have a stricter collation
                        test += f" AND {connection.bytewise(ours)} = {connection.bytewise(theirs)}"
                    tests[test] = own, member.origin, other
    key = tuple(dict.fromkeys(own for own, _, _ in tests.values()))
    if not origin.covers_key(key):
        return None
    pure = all(origin.is_pure(own) and peer.is_pure(other) for own, peer, other in tests.values())
    return Member(scan, origin, key, tuple(tests)) if pure else None
