"""Compute once a grouping that a query states twice, as SPARQL has no way to name a subquery."""

from collections import Counter
from dataclasses import fields, replace
from typing import Any

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain, in_scope
from bolster.algebra.traverse import inputs, is_volatile, map_inputs
from bolster.model.terms import Var


def share_groups(plan: n.Plan) -> tuple[n.Plan, dict[str, n.Plan]]:
    """The plan with a name in the place of each repeated grouping, and what the names stand for.

    Sound when two differ only in the names of their variables, and call nothing volatile. Those
    within EXISTS stay, since they may depend on the solution that is tested.
    """
    groups = _groups(plan)
    outlines = Counter(map(_outline, groups))
    forms: dict[int, tuple[n.Plan, dict[Var, Var]]] = {}
    for group in (each for each in groups if outlines[_outline(each)] > 1):
        names: dict[Var, Var] = {}
        forms[id(group)] = _renamed(group, names), names
    counts = Counter(forms[id(group)][0] for group in groups if id(group) in forms)
    shared: dict[n.Plan, str] = {}

    def visit(node: n.Plan) -> n.Plan:
        form, names = forms.get(id(node), (n.EMPTY, {}))
        if counts[form] < 2 or is_volatile(form):
            return map_inputs(node, visit)
        name = shared.setdefault(form, f"shared group {len(shared)}")
        columns = tuple((variable, names[variable]) for variable in in_scope(node))
        return n.Materialized(name, columns, certain(node))

    return visit(plan) if counts else plan, {name: form for form, name in shared.items()}


def _groups(plan: n.Plan) -> list[n.Group]:
    below = [group for each in inputs(plan) for group in _groups(each)]
    return [plan, *below] if isinstance(plan, n.Group) else below


def _outline(group: n.Group) -> tuple[object, ...]:
    return len(group.keys), *(aggregate.name for aggregate in group.aggregates)


def _renamed(part: Any, names: dict[Var, Var]) -> Any:
    """With its variables numbered as they appear. A hidden one stays hidden."""
    if isinstance(part, Var):
        return names.setdefault(part, Var(f"{'.' * part.hidden}v{len(names)}"))
    if isinstance(part, n.Materialized):  # the kept variables are not the query's
        columns = tuple((_renamed(own, names), kept) for own, kept in part.columns)
        bound = frozenset(names[variable] for variable in part.certain if variable in names)
        return replace(part, columns=columns, certain=bound)
    if isinstance(part, tuple):
        return tuple([_renamed(each, names) for each in part])
    if type(part).__module__ == n.__name__:
        return type(part)(*[_renamed(getattr(part, f.name), names) for f in fields(part)])
    return part
