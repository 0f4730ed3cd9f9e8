"""What can be said of a term map without data: enough to tell that two can never meet."""

from collections.abc import Iterable

from bolster.model.datatypes import canonical
from bolster.model.kinds import Lexical
from bolster.model.parameters import deriving, observing
from bolster.model.templates import Template, may_overlap
from bolster.model.terms import BLANK_TAG, IRI_TAG, Iri, Literal
from bolster.model.views import NODE_TAGS, Attribute, KeyedNode, RowNode, Stored, Tagged, TermMap

Shape = Iri | Template | RowNode | Lexical | Stored
_LABELLED = Template(("_:", ""), raw=True)  # no IRI starts like this


def shape_of(term: TermMap) -> Shape:
    match term:
        case KeyedNode(template, _, blank):
            return _LABELLED if blank else template
        case Tagged():
            return Lexical(None)
        case Attribute(datatype=tag) | Literal(tag=tag):
            return Lexical(tag)
        case _:
            return term


def may_meet(a: Shape, b: Shape) -> bool:
    match a, b:
        case Stored(tags=tags), Stored(tags=others):
            return tags is None or others is None or bool(tags & others)
        case (Stored(tags=tags), other) | (other, Stored(tags=tags)):
            return _may_be_stored(other, tags)
        case Template(), Template():
            return may_overlap(a, b)
        case (Template() as template, Iri() as iri) | (Iri() as iri, Template() as template):
            return _matches(iri, template)
        case Lexical(tag), Lexical(other_tag):
            return tag is None or other_tag is None or tag == other_tag
        case _:
            return a == b


@observing
def _matches(iri: Iri, template: Template) -> bool:
    return template.matches(iri.value)


def _may_be_stored(shape: Shape, tags: frozenset[str] | None) -> bool:
    if isinstance(shape, RowNode):
        return False
    if tags is None:
        return True
    if isinstance(shape, Lexical):
        return bool(tags - NODE_TAGS) if shape.tag is None else shape.tag in tags
    return IRI_TAG in tags


def may_be_blank(term: TermMap) -> bool:
    if isinstance(term, Stored):
        return term.tags is None or BLANK_TAG in term.tags
    return isinstance(term, RowNode) or (isinstance(term, KeyedNode) and term.blank)


def may_equal(a: TermMap, b: TermMap) -> bool:
    if isinstance(a, Literal) and isinstance(b, Literal):
        return as_mapped(a) == as_mapped(b)
    return may_meet(shape_of(a), shape_of(b))


@deriving
def as_mapped(literal: Literal) -> Literal:
    """The literal as a view states it. Mapped data has values, and no spellings of its own."""
    return Literal(canonical(literal.value, literal.tag) or literal.value, literal.tag)


class Shapes:
    """A set of shapes that tells quickly whether another can meet any of them."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        self._all = frozenset(shapes)
        # A row's node meets only itself, and an IRI no other IRI: neither needs a search.
        self._iris = [shape for shape in self._all if isinstance(shape, Iri)]
        self._wide = [shape for shape in self._all if not isinstance(shape, Iri | RowNode)]

    def meet(self, shape: Shape) -> bool:
        if shape in self._all or isinstance(shape, RowNode):
            return shape in self._all
        others = self._wide if isinstance(shape, Iri) else (*self._wide, *self._iris)
        return any(may_meet(shape, other) for other in others)
