"""CONSTRUCT: the triples that a template gives for each solution."""

from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.model.kinds import ANY_BLANK, ANY_IRI, Resource, overlap
from bolster.model.terms import Iri, Literal, Var
from bolster.sql.functions import NEW_LABEL
from bolster.sql.joins import union
from bolster.sql.relation import Names, Relation
from bolster.sql.terms import Term, constant, single


def construct(solutions: Relation, template: tuple[n.Triple, ...], names: Names) -> Relation:
    places = [place for t in template for place in (t.subject, t.predicate, t.object)]
    variables = dict.fromkeys(place for place in places if isinstance(place, Var))
    terms = {
        # Its number keeps one call of uuid() from being shared between two nodes.
        v: single(ANY_BLANK, f"('n{i}_' || {NEW_LABEL})", True) if v.hidden else solutions.term(v)
        for i, v in enumerate(variables)
    }
    solutions = names.seal(replace(solutions, terms=terms, order=(), sealed=False))
    name = names.new("solutions")

    def term(place: Var | n.Path | Literal) -> Term:
        assert isinstance(place, Var | Iri | Literal)
        return solutions.term(place) if isinstance(place, Var) else constant(place)

    def instances(triple: n.Triple) -> Relation:
        subject = term(triple.subject).only(lambda kind: isinstance(kind, Resource))
        predicate = term(triple.predicate).only(lambda kind: overlap(kind, ANY_IRI))
        found = (subject, predicate, term(triple.object))
        whole = {
            v: replace(t, certain=True) for v, t in zip(n.TRIPLE_VARIABLES, found, strict=True)
        }
        return Relation(name, whole).filtered(*(each.bound() for each in found))

    triples = union([instances(triple) for triple in template], names, distinct=True)
    shared = f"WITH {name} AS MATERIALIZED {solutions.source}"
    return replace(triples, source=f"({shared}\nSELECT * FROM {triples.source})")
