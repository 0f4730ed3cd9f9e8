"""Comparing patterns and expressions up to the names of their variables and their constants."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from bolster.algebra import nodes as n
from bolster.model.terms import Constant, Iri, Literal, Var
from bolster.vocabulary import TYPE

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Form:
    """Two things with one `key` differ only in their variables and constants, place by place.

    Properties and classes belong to the key. No constant's value is looked at.
    """

    key: str
    variables: tuple[Var, ...]
    constants: tuple[Constant, ...]


def form_of(thing: object) -> Form:
    key: list[str] = []
    variables: dict[Var, int] = {}
    constants: list[Constant] = []

    def write(part: Any) -> None:
        if isinstance(part, Var):
            key.append(f"?{variables.setdefault(part, len(variables))}")
        elif isinstance(part, Iri | Literal):
            key.append("$")
            constants.append(part)
        elif isinstance(part, n.Triple):
            write(part.subject)
            write(part.predicate if isinstance(part.predicate, Var) else repr(part.predicate))
            write(repr(part.object) if states_class(part) else part.object)
        elif isinstance(part, n.Bgp):
            write(tuple(sorted(part.triples, key=_property)))
        elif (members := _members(part)) is None:
            key.append(repr(part))
        else:
            key.append(f"{type(part).__name__}(")
            for member in members:
                write(member)
            key.append(")")

    write(thing)
    return Form(" ".join(key), tuple(variables), tuple(constants))


def states_class(triple: n.Triple) -> bool:
    is_type = isinstance(triple.predicate, Iri) and triple.predicate.value == TYPE
    return is_type and isinstance(triple.object, Iri)


def _property(triple: n.Triple) -> str:
    return "" if isinstance(triple.predicate, Var) else repr(triple.predicate)


def _members(part: Any) -> tuple[Any, ...] | None:
    if isinstance(part, tuple):
        return part
    names = None if isinstance(part, Var | Iri | Literal) else getattr(part, "__match_args__", None)
    return None if names is None else tuple(getattr(part, name) for name in names)


def parts(thing: object) -> Iterator[Any]:
    """The thing and all that is in it, down to its terms."""
    pending = [thing]
    while pending:
        yield (part := pending.pop())
        pending.extend(_members(part) or ())


def variables_of(thing: object) -> frozenset[Var]:
    return frozenset(part for part in parts(thing) if isinstance(part, Var))


def properties_of(thing: object) -> frozenset[str]:
    """The IRIs in its triples' predicates and paths."""
    paths = tuple(part.predicate for part in parts(thing) if isinstance(part, n.Triple))
    return frozenset(part.value for part in parts(paths) if isinstance(part, Iri))


def renamed(thing: T, names: Mapping[Var, n.PatternTerm]) -> T:
    """The thing with another term in each place where one of these variables stands."""

    def visit(part: Any) -> Any:
        if isinstance(part, Var):
            return names.get(part, part)
        if (members := _members(part)) is None:
            return part
        visited = [visit(member) for member in members]
        return tuple(visited) if isinstance(part, tuple) else type(part)(*visited)

    return cast(T, visit(thing)) if names else thing
