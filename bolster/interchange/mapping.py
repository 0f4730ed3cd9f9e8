"""R2RML and RML, in one model of plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal as OneOf

from bolster.model.terms import Constant

TermType = OneOf["IRI", "URI", "UnsafeIRI", "BlankNode", "Literal"]
Holds = OneOf["lists", "fractions"]


@dataclass(frozen=True, slots=True)
class Source:
    """A logical source: a file or URL, a table, or a query."""

    path: str | None = None
    table: str | None = None
    query: str | None = None
    format: str | None = None  # csv, json or xml; None leaves it to the file's suffix
    iterator: str | None = None
    options: tuple[tuple[str, str | tuple[str, ...]], ...] = ()  # further keys of `read`
    # Whether a reference to several values gives each. The current RML needs a [*] for that.
    arrays_spread: bool = False


@dataclass(frozen=True, slots=True)
class Seen:
    """What only the data can tell about a reference to a file."""

    source: Source
    reference: str
    holds: Holds


@dataclass(frozen=True, slots=True)
class Text:
    """Fixed parts around references to a record. There is one more part than references."""

    parts: tuple[str, ...]
    references: tuple[str, ...] = ()

    @property
    def is_reference(self) -> bool:
        return self.parts == ("", "")


@dataclass(frozen=True, slots=True)
class Computed:
    """A term that depends on the record. With no `text` it is a new blank node for each."""

    type: TermType
    text: Text | None
    is_template: bool = False
    base: str | None = None  # put before a relative IRI
    language: Text | None = None
    datatype: "Term | None" = None
    owner: str = ""  # for a new blank node, the term map that makes it


Term = Constant | Computed


@dataclass(frozen=True, slots=True)
class Link:
    """The subjects of the parent's records that meet the conditions, each a child and a parent."""

    source: Source
    subject: Term
    conditions: tuple[tuple[Text, Text], ...]


@dataclass(frozen=True, slots=True)
class Statement:
    """One triple, or one set of joined triples, for each record of the source."""

    origin: str  # the triples map, as messages name it
    source: Source
    subject: Term
    predicate: Term
    object: Term | Link
    graph: Term | None


@dataclass(frozen=True)
class Document:
    statements: tuple[Statement, ...]
    prefixes: Mapping[str, str]


def references(*terms: Term | Link | None) -> tuple[str, ...]:
    """Those that the terms make to their own record."""
    found: list[str] = []
    for term in terms:
        if isinstance(term, Link):
            found += (name for child, _ in term.conditions for name in child.references)
        elif isinstance(term, Computed):
            texts = filter(None, (term.text, term.language))
            found += (name for text in texts for name in text.references)
            found += references(term.datatype)
    return tuple(dict.fromkeys(found))


def is_per_record(term: Term | Link | None) -> bool:
    return isinstance(term, Computed) and term.text is None
