"""A wrapper: one schema version of a source, with its LAV view checked against the ontology."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bolster.model.declaration import Declaration
from bolster.model.templates import iri_safe
from bolster.model.views import Atom, Attribute
from bolster.vocabulary import BOL

FILE_COLUMN = "_file"


@dataclass(frozen=True, slots=True)
class Formula:
    """A checked SQL expression: its text, cut at each mention of a column."""

    pieces: tuple[str, ...]
    columns: tuple[str, ...]
    as_text: frozenset[int] = frozenset()  # the mentions where a function takes text

    @classmethod
    def of_column(cls, name: str) -> "Formula":
        return cls(("", ""), (name,))

    @property
    def column(self) -> str | None:
        """The column that this merely renames, if so."""
        return self.columns[0] if self.pieces == ("", "") else None

    def sql(self, operands: Sequence[str]) -> str:
        """With one operand for each mention."""
        pairs = zip(operands, self.pieces[1:], strict=True)
        return self.pieces[0] + "".join(operand + piece for operand, piece in pairs)


@dataclass(frozen=True, slots=True)
class KeyedValues:
    """A keyed node of the view: its key, and the values that are lost with it."""

    node: str
    keys: tuple[Attribute, ...]
    values: tuple[Attribute, ...]


@dataclass(frozen=True, slots=True)
class Survey:
    """What the files showed when the wrapper was registered. The release keeps it."""

    types: Mapping[str, str] = field(default_factory=dict)  # of columns that declare none
    usual_columns: frozenset[str] = frozenset()  # those that every one of its files had


@dataclass(frozen=True, eq=False)
class Wrapper:
    name: str
    file: str  # its path in the project
    text: str
    declaration: Declaration
    lines: Mapping[tuple[str, ...], int]  # where each key of the declaration stands
    format: str
    graph: str
    stated: tuple[Atom, ...]  # the view as written
    atoms: tuple[Atom, ...]  # closed under the ontology
    attributes: Mapping[Attribute, Formula] = field(default_factory=dict)
    where: Formula | None = None
    keyed: tuple[KeyedValues, ...] = ()
    survey: Survey = Survey()

    @property
    def source(self) -> str:
        return self.declaration.source or self.name

    @property
    def is_rdf(self) -> bool:
        return self.declaration.view is None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The source's columns that it reads or declares."""
        formulas = (*self.attributes.values(), *filter(None, [self.where]))
        names = (*(c for f in formulas for c in f.columns), *self.declaration.columns)
        return tuple(name for name in dict.fromkeys(names) if name != FILE_COLUMN)

    @cached_property
    def required_columns(self) -> tuple[str, ...]:
        rules = self.declaration.columns
        return tuple(c for c in self.columns if c not in rules or not rules[c].optional)


def wrapper_iri(name: str) -> str:
    return f"{BOL}wrapper:{iri_safe(name)}"
