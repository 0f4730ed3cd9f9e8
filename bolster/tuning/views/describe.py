"""A candidate in a line of SPARQL with local names, for people to read."""

from itertools import groupby

from bolster.algebra import nodes as n
from bolster.algebra.traverse import conjuncts, inputs
from bolster.model.terms import Iri, Literal, Var, local_name
from bolster.tuning.views.blocks import Block, plan_of
from bolster.tuning.views.forms import states_class
from bolster.vocabulary import STRING


def describe(
    block: Block,
    keys: tuple[Var, ...],
    partials: tuple[n.Aggregate, ...] | None,
    order: tuple[Var, ...],
) -> str:
    plan = plan_of(block)
    plan = n.Project(plan, keys) if partials is None else n.Group(plan, keys, partials)
    return _select(plan) + (f" ORDER BY {_listed(order)}" if order else "")


def _listed(variables: tuple[Var, ...]) -> str:
    return " ".join(map(_text, variables))


def _select(plan: n.Project | n.Group) -> str:
    where = f"WHERE {{ {_pattern(plan.plan)} }}"
    if isinstance(plan, n.Project):
        return f"SELECT {_listed(plan.variables) or '*'} {where}"
    columns = [*map(_text, plan.keys)]
    for each in plan.aggregates:
        argument = "DISTINCT " * each.distinct + (_text(each.argument) if each.argument else "*")
        columns.append(f"({each.name}({argument}) AS {_text(each.variable)})")
    grouping = f" GROUP BY {_listed(plan.keys)}" if plan.keys else ""
    return f"SELECT {' '.join(columns) or '*'} {where}{grouping}"


def _pattern(plan: n.Plan) -> str:
    match plan:
        case n.Bgp(triples):
            stars = groupby(sorted(triples, key=_place), lambda triple: triple.subject)
            return " ".join(f"{_text(s)} {' ; '.join(map(_verb, star))} ." for s, star in stars)
        case n.Join(operands):
            triples = tuple(t for each in operands if isinstance(each, n.Bgp) for t in each.triples)
            others = (f"{{ {_pattern(each)} }}" for each in operands if not isinstance(each, n.Bgp))
            return " ".join(filter(None, (_pattern(n.Bgp(triples)), *others)))
        case n.Union(operands):
            return " UNION ".join(f"{{ {_pattern(each)} }}" for each in operands)
        case n.LeftJoin(left, right, condition):
            right = n.Filter(right, condition) if condition else right
            return f"{_pattern(left)} OPTIONAL {{ {_pattern(right)} }}"
        case n.Minus(left, right):
            return f"{_pattern(left)} MINUS {{ {_pattern(right)} }}"
        case n.Filter(inner, condition):
            return " ".join(
                [_pattern(inner), *(f"FILTER({_text(c)})" for c in conjuncts(condition))]
            )
        case n.Extend(inner, variable, expression):
            return f"{_pattern(inner)} BIND({_text(expression)} AS {_text(variable)})"
        case n.Graph(inner, name):
            return f"GRAPH {_text(name)} {{ {_pattern(inner)} }}"
        case n.Values(variables, rows):
            return f"VALUES ({_listed(variables)}) {{ {len(rows)} rows }}"
        case n.Project() | n.Group():
            return f"{{ {_select(plan)} }}"
        case _:
            return f"DISTINCT {_pattern(inputs(plan)[0])}"


def _place(triple: n.Triple) -> tuple[str, bool]:
    return str(triple.subject), not states_class(triple)


def _verb(triple: n.Triple) -> str:
    return f"{'a' if states_class(triple) else _text(triple.predicate)} {_text(triple.object)}"


def _text(part: n.Expression | n.Path, is_operand: bool = False) -> str:
    match part:
        case Iri(value):
            return f":{local_name(value)}"
        case Literal(value, tag):
            return str(part) if tag == STRING or tag.startswith("@") else value
        case n.Exists(pattern):
            return f"EXISTS {{ {_pattern(pattern)} }}"
        case n.Call("IN", (tested, *options)):
            return f"{_text(tested, True)} IN ({', '.join(map(_text, options))})"
        case n.Call(name, arguments) if name[0].isalpha() or len(arguments) == 1:
            function = f":{local_name(name)}" if ":" in name else name
            return f"{function}({', '.join(map(_text, arguments))})"
        case n.Call(name, arguments):
            text = f" {name} ".join(_text(each, True) for each in arguments)
            return f"({text})" if is_operand else text
        case n.Inverse(path):
            return f"^{_text(path)}"
        case n.Sequence(steps):
            return f"({'/'.join(map(_text, steps))})"
        case n.Alternative(options):
            return f"({'|'.join(map(_text, options))})"
        case n.Repeat(path, zero, many):
            return _text(path) + ("?" if not many else "*" if zero else "+")
        case n.NegatedSet(excluded):
            return f"!({'|'.join(map(_text, excluded))})"
        case _:
            return str(part)
