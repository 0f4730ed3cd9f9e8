"""Find, from the top down, which rows each scan's surroundings can use.

Sound because a demand is false only of solutions that are dropped later on, whatever else they are
joined with. It is judged only on variables that a row binds itself, and follows the plan as the
bounds of `algebra.prune` do.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain, in_scope, mentioned_by
from bolster.algebra.traverse import (
    conjuncts,
    expressions,
    inputs,
    map_leaves,
    scans,
    subexpressions,
    walk,
)
from bolster.model.restriction import Restriction
from bolster.model.terms import Constant, Var
from bolster.model.views import Attribute, KeyedNode, Tagged
from bolster.optimizer.row_tests import Among, Demand, restriction

Demands = tuple[Demand, ...]
# The terms that a plan over tables already read gives a variable; None unless they are few.
Probe = Callable[[n.Plan, Var], frozenset[Constant] | None]
CHANGING = n.VOLATILE | {"NOW"}
_POSITIVE = n.Match | n.Values | n.Join | n.Union
_REPEATABLE = _POSITIVE | n.Project | n.Distinct | n.Closure | n.Filter | n.Extend


def restrict_scans(
    plan: n.Plan, unread: Collection[str], probe: Probe = lambda plan, variable: None
) -> dict[str, Restriction]:
    """For the scans of the `unread` wrappers, of which each has just one."""
    finder = _Finder(unread, probe)
    finder.visit(plan, ())
    return finder.found


@dataclass(frozen=True)
class _Finder:
    unread: Collection[str]
    probe: Probe
    correlated: bool = False  # within EXISTS, where an expression may see variables from outside
    found: dict[str, Restriction] = field(default_factory=dict)

    def visit(self, plan: n.Plan, outer: Demands) -> None:
        if not any(self._unread(plan)):
            return
        match plan:
            case n.Match():
                self.found.update({s.wrapper: restriction(s, outer) for s in self._unread(plan)})
                return
            case n.LeftJoin(left, right) | n.Minus(left, right):
                self.visit(left, outer)
                own = (
                    each for condition in expressions(plan) for each in _stable_conjuncts(condition)
                )
                self.visit(right, (*self._beside(left, outer, right), *own))
            case n.Closure(edges, seeds, start):
                alone = replace(self, correlated=False)
                alone.visit(edges, ())
                alone.visit(seeds or n.UNIT, _only(outer, {start}))
            case _:
                outer = self._passed_down(plan, outer)
                for each in inputs(plan):
                    self.visit(each, outer)
        for pattern in _patterns(plan):
            demands = self._beside(inputs(plan)[0], outer, pattern)
            replace(self, correlated=True).visit(pattern, demands)

    def _unread(self, plan: n.Plan) -> Iterator[n.Scan]:
        return (scan for scan in scans(plan) if scan.wrapper in self.unread)

    def _passed_down(self, plan: n.Plan, outer: Demands) -> Demands:
        match plan:
            case n.Join():
                return outer + self._keys(plan, outer, plan)
            case n.Filter(condition=condition):
                return outer + _stable_conjuncts(condition)
            case n.Extend(variable=variable, expression=Var() as source):
                return tuple(
                    dict.fromkeys((*outer, *(_renamed(d, variable, source) for d in outer)))
                )
            case n.Project(variables=variables) | n.Group(keys=variables):
                return _only(outer, set(variables))
            case n.Slice() | n.Construct():
                return ()
            case _:
                return outer

    def _beside(self, left: n.Plan, outer: Demands, right: n.Plan) -> Demands:
        """What `right` must meet to agree with a solution of `left` that is kept."""
        return _only(outer, certain(left)) + self._keys(left, outer, right)

    def _keys(self, plan: n.Plan, outer: Demands, user: n.Plan) -> Demands:
        """The terms that the plan's known parts allow for the variables of `user`'s scans."""
        known = list(self._known(plan))
        bindings = (b for scan in self._unread(user) for b in scan.bindings) if known else ()
        wanted = {
            b.variable for b in bindings if isinstance(b.term, Attribute | KeyedNode | Tagged)
        }
        found: list[Demand] = []
        for data in (each for each in known if isinstance(each, n.Values)):
            for variable in wanted & certain(data):
                column = (row[data.variables.index(variable)] for row in data.rows)
                found.append(Among(variable, frozenset(filter(None, column))))
        for part in _connected(known):
            for variable in () if isinstance(part, n.Values) else wanted & set(in_scope(part)):
                if (terms := self.probe(_meeting(part, outer), variable)) is not None:
                    found.append(Among(variable, terms))
        return tuple(found)

    def _known(self, plan: n.Plan) -> Iterator[n.Plan]:
        """Parts that can be evaluated now, and that each solution of the plan extends."""
        allowed = _POSITIVE if self.correlated else _REPEATABLE
        is_fixed = all(
            isinstance(node, allowed) and all(map(_is_stable, expressions(node)))
            for node in walk(plan)
        )
        if is_fixed and not any(self._unread(plan)):
            yield plan
        elif isinstance(plan, n.Join):
            for operand in plan.operands:
                yield from self._known(operand)
        elif isinstance(plan, n.Filter | n.Extend | n.LeftJoin | n.Minus):
            yield from self._known(inputs(plan)[0])


def _connected(plans: list[n.Plan]) -> list[n.Plan]:
    """The joins of those that share variables, so that none is a product."""
    groups: list[tuple[set[Var], list[n.Plan]]] = []
    for plan in plans:
        variables, members = set(in_scope(plan)), [plan]
        for group in [each for each in groups if each[0] & variables]:
            groups.remove(group)
            variables, members = variables | group[0], group[1] + members
        groups.append((variables, members))
    return [n.join(*members) for _, members in groups]


def _meeting(plan: n.Plan, demands: Demands) -> n.Plan:
    for demand in _only(demands, certain(plan)):
        if isinstance(demand, Among):
            rows = tuple((term,) for term in sorted(demand.terms, key=str))
            plan = n.join(plan, n.Values((demand.variable,), rows))
        else:
            plan = n.Filter(plan, demand)
    return plan


def _patterns(plan: n.Plan) -> list[n.Plan]:
    parts = (part for each in expressions(plan) for part in subexpressions(each))
    return [part.pattern for part in parts if isinstance(part, n.Exists)]


def _stable_conjuncts(condition: n.Expression) -> tuple[n.Expression, ...]:
    return tuple(filter(_is_stable, conjuncts(condition)))


def _is_stable(expression: n.Expression) -> bool:
    """Whether it depends on nothing but its variables."""
    return not any(
        isinstance(each, n.Exists) or (isinstance(each, n.Call) and each.name in CHANGING)
        for each in subexpressions(expression)
    )


def _only(demands: Iterable[Demand], variables: Collection[Var]) -> Demands:
    def used(demand: Demand) -> Collection[Var]:
        return [demand.variable] if isinstance(demand, Among) else mentioned_by(demand)

    return tuple(each for each in demands if all(v in variables for v in used(each)))


def _renamed(demand: Demand, old: Var, new: Var) -> Demand:
    if isinstance(demand, Among):
        return replace(demand, variable=new) if demand.variable == old else demand
    holder = map_leaves(n.Filter(n.UNIT, demand), lambda leaf: new if leaf == old else leaf)
    return expressions(holder)[0]
