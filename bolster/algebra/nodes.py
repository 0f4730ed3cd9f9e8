"""Expressions, paths and plans, with the names of SPARQL 1.1 section 18."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal as OneOf

from bolster.model.terms import Constant, Iri, Literal, Var
from bolster.model.views import (
    Attribute,
    Condition,
    KeyedNode,
    RowNode,
    Same,
    TermMap,
    attributes_of,
)

# Expressions


@dataclass(frozen=True, slots=True)
class Call:
    """An operator ("+", "&&"), a built-in in upper case ("STRLEN"), or a function's IRI."""

    name: str
    args: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Exists:
    pattern: Plan


Expression = Var | Iri | Literal | Call | Exists
VOLATILE = frozenset({"RAND", "UUID", "STRUUID", "BNODE"})  # each call gives a new value


@dataclass(frozen=True, slots=True)
class Aggregate:
    """A set function, bound to `variable`. COUNT(*) has no argument."""

    variable: Var
    name: str
    argument: Expression | None
    distinct: bool = False
    separator: str = " "


@dataclass(frozen=True, slots=True)
class OrderKey:
    expression: Expression
    descending: bool = False


# Property paths


@dataclass(frozen=True, slots=True)
class Inverse:
    path: Path


@dataclass(frozen=True, slots=True)
class Sequence:
    steps: tuple[Path, ...]


@dataclass(frozen=True, slots=True)
class Alternative:
    options: tuple[Path, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """ZeroOrOnePath (`zero`), OneOrMorePath (`many`), or ZeroOrMorePath (both)."""

    path: Path
    zero: bool
    many: bool


@dataclass(frozen=True, slots=True)
class NegatedSet:
    excluded: tuple[Iri, ...]


Path = Iri | Inverse | Sequence | Alternative | Repeat | NegatedSet
PatternTerm = Var | Iri | Literal


@dataclass(frozen=True, slots=True)
class Triple:
    subject: PatternTerm
    predicate: Var | Path
    object: PatternTerm


# Plans that only the parser makes; rewriting replaces them.


@dataclass(frozen=True, slots=True)
class Bgp:
    triples: tuple[Triple, ...]


@dataclass(frozen=True, slots=True)
class Graph:
    plan: Plan
    name: Var | Iri


# Plans that only rewriting makes.


@dataclass(frozen=True, slots=True)
class Binding:
    """With a `guard`, the variable is bound only in rows that meet it: a merged OPTIONAL."""

    variable: Var
    term: TermMap
    guard: frozenset[Condition] | None = None


@dataclass(frozen=True, slots=True)
class Scan:
    """One solution for each row of a wrapper that meets the conditions.

    With a `part`, which is SQL that may follow FROM, only those of its rows are read.
    """

    wrapper: str
    bindings: tuple[Binding, ...]
    conditions: frozenset[Condition]
    part: str | None = None
    ascii: frozenset[KeyedNode] = frozenset()  # its nodes whose keys are proven to be ASCII

    def term(self, variable: Var) -> TermMap:
        return next(b.term for b in self.bindings if b.variable == variable)

    def tests(self) -> tuple[Condition, ...]:
        """Its conditions, and those of its guards."""
        return (*self.conditions, *(each for b in self.bindings for each in b.guard or ()))

    def attributes(self) -> set[Attribute]:
        parts = (*self.tests(), *(binding.term for binding in self.bindings))
        return {attribute for part in parts for attribute in attributes_of(part)}

    def reads_row(self) -> bool:
        """Whether it tells rows apart that have the same values."""
        sides = (side for c in self.tests() if isinstance(c, Same) for side in (c.left, c.right))
        return any(isinstance(t, RowNode) for t in (*sides, *(b.term for b in self.bindings)))


@dataclass(frozen=True, slots=True)
class Match:
    """The set of solutions of a triple pattern, or of a star of them: a union of scans.

    Every scan binds `variables`. Duplicates are removed unless there are `unique`ly none.
    """

    variables: tuple[Var, ...]
    scans: tuple[Scan, ...]
    unique: bool = False


@dataclass(frozen=True, slots=True)
class Closure:
    """The pairs (`start`, `end`) that repeated `edges` from `start` to `end` connect.

    `seeds`, if given, binds `start` to where walks begin; it must be given if `zero` steps count.
    A walk stays within one `graph`.
    """

    edges: Plan
    seeds: Plan | None
    start: Var
    end: Var
    graph: Var | None
    zero: bool
    many: bool


@dataclass(frozen=True, slots=True)
class Construct:
    """The set of triples that a template gives. Its hidden variables are new blank nodes."""

    plan: Plan
    template: tuple[Triple, ...]


@dataclass(frozen=True, slots=True)
class Materialized:
    """The solutions that were kept under `name`. Only tuning puts it into a plan."""

    name: str
    columns: tuple[tuple[Var, Var], ...]  # each variable, and the kept one that gives its term
    certain: frozenset[Var]


SUBJECT, PREDICATE, OBJECT = TRIPLE_VARIABLES = Var("subject"), Var("predicate"), Var("object")

# Plans of both kinds


@dataclass(frozen=True, slots=True)
class Values:
    variables: tuple[Var, ...]
    rows: tuple[tuple[Constant | None, ...], ...]


@dataclass(frozen=True, slots=True)
class Join:
    operands: tuple[Plan, ...]


@dataclass(frozen=True, slots=True)
class Union:
    operands: tuple[Plan, ...]


@dataclass(frozen=True, slots=True)
class LeftJoin:
    left: Plan
    right: Plan
    condition: Expression | None = None


@dataclass(frozen=True, slots=True)
class Minus:
    left: Plan
    right: Plan


@dataclass(frozen=True, slots=True)
class Filter:
    plan: Plan
    condition: Expression


@dataclass(frozen=True, slots=True)
class Extend:
    plan: Plan
    variable: Var
    expression: Expression


@dataclass(frozen=True, slots=True)
class Group:
    plan: Plan
    keys: tuple[Var, ...]
    aggregates: tuple[Aggregate, ...]


@dataclass(frozen=True, slots=True)
class OrderBy:
    plan: Plan
    keys: tuple[OrderKey, ...]


@dataclass(frozen=True, slots=True)
class Project:
    plan: Plan
    variables: tuple[Var, ...]


@dataclass(frozen=True, slots=True)
class Distinct:
    plan: Plan


@dataclass(frozen=True, slots=True)
class Slice:
    """OFFSET and LIMIT. Under GRAPH ?g they count in each graph, which `per` holds."""

    plan: Plan
    offset: int
    limit: int | None
    per: Var | None = None


Plan = (
    Bgp
    | Graph
    | Match
    | Materialized
    | Closure
    | Construct
    | Values
    | Join
    | Union
    | LeftJoin
    | Minus
    | Filter
    | Extend
    | Group
    | OrderBy
    | Project
    | Distinct
    | Slice
)

UNIT = Values((), ((),))
EMPTY = Values((), ())


def join(*operands: Plan) -> Plan:
    """A flat Join, without the operands that change nothing."""
    flat = [p for o in operands for p in (o.operands if isinstance(o, Join) else (o,))]
    flat = [plan for plan in flat if plan != UNIT]
    return UNIT if not flat else flat[0] if len(flat) == 1 else Join(tuple(flat))


def union(*operands: Plan) -> Plan:
    flat = [p for o in operands for p in (o.operands if isinstance(o, Union) else (o,))]
    flat = [plan for plan in flat if plan != EMPTY]
    return EMPTY if not flat else flat[0] if len(flat) == 1 else Union(tuple(flat))


@dataclass(frozen=True, slots=True)
class Dataset:
    """FROM and FROM NAMED, or the protocol's parameters for them."""

    default: tuple[str, ...] = ()
    named: tuple[str, ...] = ()


Form = OneOf["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"]


@dataclass(frozen=True, slots=True)
class Query:
    """`variables` are SELECT's columns; `template` is CONSTRUCT's; `described` is DESCRIBE's."""

    form: Form
    plan: Plan
    dataset: Dataset | None = None
    variables: tuple[Var, ...] = ()
    template: tuple[Triple, ...] = ()
    described: tuple[Var | Iri, ...] = ()
