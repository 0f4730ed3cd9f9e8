"""Putting a saved query's arguments in the place of its parameters."""

from collections.abc import Mapping
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope
from bolster.algebra.traverse import inputs, map_children, map_inputs, map_leaves
from bolster.errors import InvalidInput
from bolster.model.terms import Constant, Iri, Var


def substitute(query: n.Query, arguments: Mapping[Var, Constant]) -> n.Query:
    """A parameter is a constant everywhere, and can still be selected or grouped by."""

    def value(term: n.PatternTerm) -> n.PatternTerm:
        return arguments.get(term, term) if isinstance(term, Var) else term

    def name(term: Var | Iri) -> Var | Iri:
        found = value(term)
        if not isinstance(found, Var | Iri):
            raise InvalidInput(f"{term} stands where only an IRI can", "Declare its type as iri.")
        return found

    def triple(pattern: n.Triple) -> n.Triple:
        predicate = pattern.predicate
        predicate = name(predicate) if isinstance(predicate, Var) else predicate
        return n.Triple(value(pattern.subject), predicate, value(pattern.object))

    def keeping_shared(plan: n.Plan) -> n.Plan:
        """MINUS removes only where its sides share a variable, so those stay bound."""
        if not isinstance(plan, n.Minus):
            return one(map_children(plan, keeping_shared))
        shared = tuple(v for v in arguments if all(v in in_scope(side) for side in inputs(plan)))
        given = n.Values(shared, (tuple(arguments[variable] for variable in shared),))
        return map_inputs(plan, lambda side: n.join(keeping_shared(side), given))

    def one(plan: n.Plan) -> n.Plan:
        match plan:
            case n.Bgp(triples):
                return n.Bgp(tuple(map(triple, triples)))
            case n.Graph(inner, graph):
                return n.Graph(inner, name(graph))
            case n.Project(inner, variables) | n.Group(inner, variables):
                for variable in arguments.keys() & set(variables) - set(in_scope(inner)):
                    inner = n.Extend(inner, variable, arguments[variable])
                plan = replace(plan, plan=inner)
            case n.Values(variables) if clash := arguments.keys() & set(variables):
                raise _rebound(min(clash, key=str))
            case n.Extend(variable=variable) if variable in arguments:
                raise _rebound(variable)
        return map_leaves(plan, lambda leaf: value(leaf) if isinstance(leaf, Var) else leaf)

    return replace(
        query,
        plan=keeping_shared(query.plan),
        template=tuple(map(triple, query.template)),
        described=tuple(map(name, query.described)),
    )


def _rebound(variable: Var) -> InvalidInput:
    return InvalidInput(f"The query binds its own parameter {variable}", "Rename one of the two.")
