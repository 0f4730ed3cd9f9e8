"""RDF terms and variables."""

import json
import re
from contextvars import ContextVar
from dataclasses import dataclass

from bolster.vocabulary import STRING

# A term's tag says what its text means: one of these two, a datatype IRI, or "@" and a language.
IRI_TAG = "iri"
BLANK_TAG = "blank"

ABSOLUTE_IRI = r'[A-Za-z][A-Za-z0-9+.\-]*:[^\x00-\x20<>"{}|^`\\]*'
LANGUAGE = r"[A-Za-z]+(?:-[A-Za-z0-9]+)*"

Key = tuple[str, str]  # a constant's tag and text
# While a plan with parameters is made, it collects the constants that go into sets and dicts.
hashed: ContextVar[set[Key] | None] = ContextVar("hashed", default=None)


def _hash(key: Key) -> int:
    if (seen := hashed.get()) is not None:
        seen.add(key)
    return hash(key)


@dataclass(frozen=True, slots=True)
class Iri:
    value: str

    def __hash__(self) -> int:
        return _hash((IRI_TAG, self.value))

    def __str__(self) -> str:
        return f"<{self.value}>"


@dataclass(frozen=True, slots=True)
class Literal:
    value: str
    tag: str = STRING

    def __hash__(self) -> int:
        return _hash((self.tag, self.value))

    def __str__(self) -> str:
        quoted = json.dumps(self.value, ensure_ascii=False)
        if self.tag == STRING:
            return quoted
        return quoted + (self.tag if self.tag.startswith("@") else f"^^<{self.tag}>")


@dataclass(frozen=True, slots=True)
class Var:
    name: str

    @property
    def hidden(self) -> bool:
        """Blank nodes and the compiler's own variables start with a dot, as no query's can."""
        return self.name.startswith(".")

    def __str__(self) -> str:
        return f"?{self.name}"


Constant = Iri | Literal


def is_absolute(iri: str) -> bool:
    return re.fullmatch(ABSOLUTE_IRI, iri) is not None


def resolve(reference: str, base: str | None) -> str | None:
    """The absolute IRI for a reference (RFC 3986), or None if there is none."""
    if is_absolute(reference):
        return reference
    if base is None or re.search(r'[\x00-\x20<>"\\]', reference):
        return None
    import pyoxigraph

    # urljoin drops an empty fragment and knows only some schemes; a Turtle parser is exact.
    triple = f"<a:s> <{reference}> <a:o> ."
    try:
        (quad,) = pyoxigraph.parse(triple, pyoxigraph.RdfFormat.TURTLE, base_iri=base)
    except (SyntaxError, ValueError):
        return None
    return str(quad.predicate.value)


def local_name(iri: str) -> str:
    return re.split(r"[#/:]", iri)[-1]
