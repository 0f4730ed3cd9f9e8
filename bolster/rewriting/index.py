"""Finding the views that can state a triple pattern."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bolster.algebra import nodes as n
from bolster.model.parameters import key_of, label
from bolster.model.release import ONTOLOGY, Release
from bolster.model.shapes import as_mapped, may_equal
from bolster.model.terms import Iri, Key, Literal, Var
from bolster.model.views import Atom, Condition, KeyedNode, Same, TermMap, quads
from bolster.vocabulary import ONTOLOGY_GRAPH, TYPE


@dataclass(frozen=True, slots=True)
class ActiveGraph:
    """Where patterns match: in the graphs `names` (None: any), with `variable` bound to each.

    With neither, this is the default graph: every wrapper, but not the ontology.
    """

    names: frozenset[str] | None = None
    variable: Var | None = None


class Index:
    def __init__(self, release: Release) -> None:
        self._atoms = [atom for wrapper in release.wrappers.values() for atom in wrapper.atoms]
        self._atoms.append(quads(ONTOLOGY, Iri(ONTOLOGY_GRAPH)))
        # Keys are a predicate and, for rdf:type, a class. None stands for what only data can tell.
        self._by_term: dict[tuple[Iri | None, ...], list[Atom]] = defaultdict(list)
        for atom in self._atoms:
            predicate = atom.predicate if isinstance(atom.predicate, Iri) else None
            self._by_term[(predicate,)].append(atom)
            if predicate == Iri(TYPE):
                kind = atom.object if isinstance(atom.object, Iri) else None
                self._by_term[(predicate, kind)].append(atom)
        self._in_many_graphs = [atom for atom in self._atoms if not isinstance(atom.graph, Iri)]
        self._named = {wrapper.graph for wrapper in release.wrappers.values()} | {ONTOLOGY_GRAPH}

    @cached_property
    def constants(self) -> frozenset[Key]:
        """Those that the views mention."""
        terms: set[TermMap] = set()
        for atom in self._atoms:
            terms.update((atom.subject, atom.predicate, atom.object, atom.graph))
            terms.update(
                t for c in atom.conditions if isinstance(c, Same) for t in (c.left, c.right)
            )
        terms.update([key for term in terms if isinstance(term, KeyedNode) for key in term.keys])
        terms.update([as_mapped(term) for term in terms if isinstance(term, Literal)])
        return frozenset(key_of(term) for term in terms if isinstance(term, Iri | Literal))

    def match(
        self,
        subject: n.PatternTerm,
        predicate: Var | Iri,
        object: n.PatternTerm,
        graph: ActiveGraph,
    ) -> n.Plan:
        """The union over all views that can state the pattern."""
        pattern = [(subject, "subject"), (predicate, "predicate"), (object, "object")]
        if isinstance(subject, Iri):
            # Patterns on one IRI share a variable for it, so that they can be merged as a star.
            pattern.append((Var(f".{label(subject)}"), "subject"))
        found = (
            _scan(atom, [(term, getattr(atom, place)) for term, place in pattern] + in_graph)
            for atom in self._candidates(predicate, object)
            for in_graph in _placements(atom, graph)
        )
        return _match(tuple(dict.fromkeys(filter(None, found))))

    def graphs(self, graph: ActiveGraph) -> n.Plan:
        """One solution for each named graph that is active."""
        names = sorted(self._named if graph.names is None else self._named & graph.names)
        if graph.variable is None and names:
            return n.UNIT
        variables = () if graph.variable is None else (graph.variable,)
        declared = n.Values(variables, tuple((Iri(name),) for name in names)) if names else n.EMPTY
        found = (
            _scan(atom, in_graph)
            for atom in self._in_many_graphs
            for in_graph in _placements(atom, graph)
        )
        stored = _match(tuple(filter(None, found)))
        return declared if stored == n.EMPTY else n.Distinct(n.union(declared, stored))

    def _candidates(self, predicate: Var | Iri, object: n.PatternTerm) -> list[Atom]:
        if isinstance(predicate, Var):
            return self._atoms
        keys: list[tuple[Iri | None, ...]] = [(predicate,), (None,)]
        if predicate.value == TYPE and isinstance(object, Iri):
            keys = [(predicate, object), (predicate, None), (None,)]
        return [atom for key in keys for atom in self._by_term.get(key, ())]


_Pairs = list[tuple[n.PatternTerm, TermMap]]


def _placements(atom: Atom, graph: ActiveGraph) -> Iterator[_Pairs]:
    """Each way for the atom's triple to lie in the active graph."""
    bound: _Pairs = [] if graph.variable is None else [(graph.variable, atom.graph)]
    if graph.names is None:
        if bound or atom.wrapper != ONTOLOGY:
            yield bound
    elif not isinstance(atom.graph, Iri):
        yield from ([(Iri(name), atom.graph), *bound] for name in sorted(graph.names))
    elif atom.graph.value in graph.names:
        yield bound


def _scan(atom: Atom, pairs: _Pairs) -> n.Scan | None:
    """The scan that unifies each term of a pattern with its term map, if they can be."""
    terms: dict[Var, TermMap] = {}
    conditions: set[Condition] = set(atom.conditions)
    for term, given in pairs:
        if isinstance(term, Var) and term not in terms:
            terms[term] = given
            continue
        wanted = terms[term] if isinstance(term, Var) else term
        if not may_equal(given, wanted):
            return None
        constants = isinstance(given, Iri | Literal) and isinstance(wanted, Iri | Literal)
        if wanted != given and not constants:
            conditions.add(Same(given, wanted))
    bindings = tuple(n.Binding(variable, term) for variable, term in terms.items())
    return n.Scan(atom.wrapper, bindings, frozenset(conditions))


def _match(scans: tuple[n.Scan, ...]) -> n.Plan:
    return n.Match(tuple(b.variable for b in scans[0].bindings), scans) if scans else n.EMPTY
