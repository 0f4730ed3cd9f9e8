"""Which rows of a wrapper a plan can use. Any others may be left unread, but need not be."""

from collections.abc import Iterable
from dataclasses import dataclass

from bolster.model.terms import Literal
from bolster.model.views import Attribute


@dataclass(frozen=True, slots=True)
class Compared:
    """The operator holds between the attribute and one of the values, as in a FILTER.

    A value with no datatype is the attribute's own lexical form.
    """

    attribute: Attribute
    operator: str
    values: frozenset[Literal | str]


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: frozenset["Restriction"]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: frozenset["Restriction"]


Restriction = Compared | AllOf | AnyOf
EVERY_ROW, NO_ROW = AllOf(frozenset()), AnyOf(frozenset())


def all_of(each: Iterable[Restriction]) -> Restriction:
    parts = frozenset(p for one in each for p in (one.parts if isinstance(one, AllOf) else [one]))
    return NO_ROW if NO_ROW in parts else next(iter(parts)) if len(parts) == 1 else AllOf(parts)


def any_of(each: Iterable[Restriction]) -> Restriction:
    """Equalities of one attribute become one list."""
    lists: dict[Attribute, set[Literal | str]] = {}
    parts: set[Restriction] = set()
    for part in (p for one in each for p in (one.parts if isinstance(one, AnyOf) else [one])):
        if isinstance(part, Compared) and part.operator == "=":
            lists.setdefault(part.attribute, set()).update(part.values)
        else:
            parts.add(part)
    parts.update(Compared(name, "=", frozenset(values)) for name, values in lists.items())
    if EVERY_ROW in parts:
        return EVERY_ROW
    return next(iter(parts)) if len(parts) == 1 else AnyOf(frozenset(parts))


def listed(restriction: Restriction) -> frozenset[Attribute]:
    """The attributes that may only have a value from some list."""
    match restriction:
        case Compared(attribute, "="):
            return frozenset({attribute})
        case AllOf(parts):
            return frozenset().union(*map(listed, parts))
        case AnyOf(parts) if parts:
            return frozenset.intersection(*map(listed, parts))
        case _:
            return frozenset()
