"""What is known of the pinned versions of the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bolster.model.kinds import LiteralKind
from bolster.model.views import Attribute, TermMap

ROW_COLUMN = "_row"


@dataclass(frozen=True, slots=True)
class Column:
    names: tuple[str, ...]
    kind: LiteralKind
    nullable: bool


@dataclass(frozen=True, slots=True)
class Table:
    """A wrapper's rows as a typed relation. `sql` may follow FROM, and has a ROW_COLUMN."""

    sql: str
    version: str
    columns: Mapping[Attribute, Column] = field(default_factory=dict)
    # For RDF files: the tags of the objects of each predicate, and the objects of rdf:type.
    predicates: Mapping[str, frozenset[str]] = field(default_factory=dict)
    classes: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Unique:
    """The claim that no two rows, of one producer or of two, give the same terms.

    A producer is a wrapper's name and the term maps that it applies.
    """

    producers: frozenset[tuple[str, tuple[TermMap, ...]]]


@dataclass(frozen=True, slots=True)
class Facts:
    tables: Mapping[str, Table]  # a wrapper with no rows to give has none
    holds: Callable[[Unique], bool]
