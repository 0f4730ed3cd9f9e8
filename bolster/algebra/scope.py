"""Which variables a plan may bind, must bind, and mentions."""

from bolster.algebra import nodes as n
from bolster.algebra.traverse import expressions, inputs, subexpressions, walk
from bolster.model.terms import Var


def in_scope(plan: n.Plan) -> tuple[Var, ...]:
    """The variables that a solution may bind (section 18.2.1), in order of appearance."""
    found: list[Var] = []

    def visit(node: n.Plan) -> None:
        if isinstance(node, n.Graph):
            found.extend(_introduced(node))
        if not isinstance(node, n.Project | n.Group | n.Closure | n.Construct):
            for each in (node.left,) if isinstance(node, n.Minus) else inputs(node):
                visit(each)
        found.extend(_introduced(node))

    visit(plan)
    return tuple(dict.fromkeys(found))


def _introduced(plan: n.Plan) -> tuple[Var, ...]:
    match plan:
        case n.Bgp(triples):
            terms = (term for t in triples for term in (t.subject, t.predicate, t.object))
            return tuple(term for term in terms if isinstance(term, Var))
        case n.Match(variables, scans):
            return (
                *variables,
                *(b.variable for s in scans for b in s.bindings if b.guard is not None),
            )
        case n.Materialized(columns=columns):
            return tuple(variable for variable, _ in columns)
        case n.Values(variables=variables) | n.Project(variables=variables):
            return variables
        case n.Extend(variable=variable) | n.Graph(name=Var() as variable):
            return (variable,)
        case n.Group(keys=keys, aggregates=aggregates):
            return (*keys, *(aggregate.variable for aggregate in aggregates))
        case n.Closure(start=start, end=end, graph=graph):
            return (start, end) if graph is None else (start, end, graph)
        case n.Construct():
            return n.TRIPLE_VARIABLES
        case _:
            return ()


def certain(plan: n.Plan) -> frozenset[Var]:
    """Variables that every solution binds."""
    match plan:
        case n.Match(variables):
            return frozenset(variables)
        case n.Materialized(certain=bound):
            return bound
        case n.Bgp() | n.Closure() | n.Construct():
            return frozenset(_introduced(plan))
        case n.Values(variables, rows):
            return frozenset(v for i, v in enumerate(variables) if all(row[i] for row in rows))
        case n.Join(operands):
            return frozenset().union(*map(certain, operands))
        case n.Union(operands):
            return frozenset.intersection(*map(certain, operands))
        case n.Project(inner, variables) | n.Group(inner, variables):
            return certain(inner) & frozenset(variables)
        case n.Extend(inner, variable, Var() as source):
            bound = certain(inner)
            return bound | {variable} if source in bound else bound
        case _:
            return certain(inputs(plan)[0])


def mentioned(plan: n.Plan) -> frozenset[Var]:
    """Every variable that occurs anywhere in the plan."""
    found: set[Var] = set()
    for node in walk(plan):
        found.update(_introduced(node))
        for expression in expressions(node):
            found.update(e for e in subexpressions(expression) if isinstance(e, Var))
    return frozenset(found)


def mentioned_by(expression: n.Expression) -> frozenset[Var]:
    return mentioned(n.Filter(n.UNIT, expression))
