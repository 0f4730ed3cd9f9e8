"""A site's answer from the columns of a view that stands for some of its atoms.

The same reasoning serves twice: with a view that exists it finds whether the columns suffice, and
with one that is being designed it says which are needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import certain
from bolster.model.terms import Constant, Iri, Literal, Var
from bolster.tuning.views.blocks import fresh, scope_of
from bolster.tuning.views.constants import GRAINS
from bolster.tuning.views.forms import variables_of
from bolster.tuning.views.sites import Site
from bolster.vocabulary import DATE, DATE_TIME, INTEGER, STRING

_ZERO = Literal("0", INTEGER)


class Unanswerable(Exception):
    """The view lacks something that the site needs."""


class Columns(ABC):
    """What a view holds for the atoms at `places`, in terms of the site's variables."""

    def __init__(self, site: Site, places: Collection[int], is_grouped: bool) -> None:
        self.site, self.is_grouped = site, is_grouped
        self.atoms = tuple(atom for i, atom in enumerate(site.atoms) if i in places)
        self.rest = tuple(atom for i, atom in enumerate(site.atoms) if i not in places)
        self.scope, self.certain = scope_of(self.atoms), certain(n.join(*self.atoms))
        beside = scope_of(self.rest) | site.outer
        self.shared = self.scope & beside
        self._foreign = beside - self.certain

    def is_within(self, thing: object) -> bool:
        """Whether it has the same value before the join with the other atoms as after it."""
        return self._foreign.isdisjoint(variables_of(thing))

    @abstractmethod
    def key(self, expression: n.Expression) -> Var | None:
        """The column for an expression. That of a variable has the variable's name."""

    @abstractmethod
    def cut(self, grain: str, expression: n.Expression, bound: Constant) -> Var | None:
        """The column for the expression at a grain, if `bound` is where a unit of that starts."""

    @abstractmethod
    def partial(self, name: str, argument: n.Expression | None, distinct: bool) -> Var | None:
        """The column for an aggregate."""

    @abstractmethod
    def has_only_keys(self, columns: Collection[object]) -> bool:
        """Whether the view is grouped by nothing but these."""


def answer(columns: Columns, conditions: Sequence[n.Expression]) -> Site:
    """The site without the view's atoms. `conditions` are those that the view has not applied."""
    site = columns.site
    for variable in sorted(columns.shared, key=str):
        _expressed(variable, columns)
    result = replace(
        site,
        atoms=columns.rest,
        conditions=tuple(_expressed(each, columns) for each in conditions),
        outputs={v: _expressed(value, columns) for v, value in site.outputs.items()},
    )
    if site.aggregates is None:
        if columns.is_grouped and not site.is_set:
            raise Unanswerable
        return result
    if columns.is_grouped:
        return _RollUp(columns, result).site()
    aggregates = (
        replace(each, argument=each.argument and _expressed(each.argument, columns))
        for each in site.aggregates
    )
    return replace(result, aggregates=tuple(aggregates))


def _expressed(expression: n.Expression, columns: Columns) -> n.Expression:
    if columns.scope.isdisjoint(variables_of(expression)):
        return expression
    is_local = isinstance(expression, Var) or columns.is_within(expression)
    if is_local and (column := columns.key(expression)):
        return column
    match expression:
        case n.Call(">=" | "<" as name, (moment, Literal(tag=tag) as bound)) if (
            is_local and tag in (DATE, DATE_TIME)
        ):
            for grain in GRAINS:
                if column := columns.cut(grain, moment, bound):
                    return n.Call(name, (column, bound))
        case n.Exists():
            for variable in sorted(variables_of(expression) & columns.scope, key=str):
                _expressed(variable, columns)
            return expression
    if isinstance(expression, n.Call):
        return n.Call(expression.name, tuple(_expressed(each, columns) for each in expression.args))
    raise Unanswerable


class _RollUp:
    """An error in a partial result is an unbound one, and so an error in the whole."""

    def __init__(self, columns: Columns, site: Site) -> None:
        self._columns, self._site = columns, site
        settled = [*site.outputs.values(), *filter(None, map(_pinned, site.conditions))]
        self._settled = [each for each in settled if isinstance(each, Var)]
        self._aggregates: list[n.Aggregate] = []
        self._are_stored = True  # all of them are columns, so far

    def _has_one_row_each(self) -> bool:
        return not self._site.atoms and self._columns.has_only_keys(self._settled)

    def site(self) -> Site:
        site = self._site
        if site.feeds_in_order or site.results:
            raise Unanswerable
        results = {each.variable: self._result(each) for each in site.aggregates or ()}
        is_whole = self._has_one_row_each()
        if not is_whole and any(each.name == "ONLY" for each in self._aggregates):
            raise Unanswerable
        if is_whole and self._are_stored and site.outputs:
            stored = {each.variable: each.argument or _ZERO for each in self._aggregates}
            values = {v: _substituted(value, stored) for v, value in results.items()}
            return replace(site, outputs={**site.outputs, **values}, aggregates=None)
        totals = (replace(a, name="TOTAL") if a.name == "ONLY" else a for a in self._aggregates)
        return replace(site, aggregates=tuple(totals), results=results)

    def _result(self, aggregate: n.Aggregate) -> n.Expression:
        name, argument, distinct = aggregate.name, aggregate.argument, aggregate.distinct
        if name not in ("COUNT", "SUM", "AVG", "MIN", "MAX"):
            raise Unanswerable
        is_extreme = name in ("MIN", "MAX")
        if is_extreme and (column := self._stored(name, argument)):
            return self._over(name, column)
        # Distinct values and sums of doubles cannot be put together from those of smaller groups.
        is_floating = aggregate.variable in self._site.floating
        if not is_extreme and (distinct or is_floating):
            column = self._stored(name, argument, distinct) if self._has_one_row_each() else None
            if column:
                return self._over("ONLY", column)
            if is_floating:
                raise Unanswerable
        if is_extreme or distinct:
            assert argument is not None
            self._are_stored = False
            return self._over(name, _expressed(argument, self._columns), distinct)
        if name == "COUNT":
            return self._count(argument)
        assert argument is not None
        total = self._over("TOTAL", self._sum(argument))
        if name == "SUM":
            return total
        mean = n.Call("/", (total, count := self._count(None)))
        is_empty = n.Call("=", (count, _ZERO))
        return mean if self._site.outputs else n.Call("IF", (is_empty, _ZERO, mean))

    def _count(self, argument: n.Expression | None) -> Var:
        if column := self._stored("COUNT", argument):
            return self._over("TOTAL", column)
        raise Unanswerable

    def _sum(self, argument: n.Expression) -> n.Expression:
        """Within one of the view's groups, a condition on its keys takes one branch throughout."""
        if column := self._stored("SUM", argument):
            return column
        match argument:
            case n.Call("IF", (test, then, otherwise)):
                branches = self._sum(then), self._sum(otherwise)
                return n.Call("IF", (_expressed(test, self._columns), *branches))
        raise Unanswerable

    def _stored(
        self, name: str, argument: n.Expression | None, distinct: bool = False
    ) -> Var | None:
        is_within = self._columns.is_within(argument)
        return self._columns.partial(name, argument, distinct) if is_within else None

    def _over(self, name: str, argument: n.Expression, distinct: bool = False) -> Var:
        for each in self._aggregates:
            if each.name == name and each.argument is argument and each.distinct == distinct:
                return each.variable
        self._aggregates.append(n.Aggregate(variable := fresh(), name, argument, distinct))
        return variable


def _pinned(condition: n.Expression) -> n.Expression | None:
    """What the condition allows only one term for. Equal numbers may be different terms."""
    match condition:
        case n.Call("SAMETERM", (tested, Iri() | Literal())) | n.Call("=", (tested, Iri())):
            return tested
        case n.Call("=", (tested, Literal(tag=tag))) if tag == STRING:
            return tested
    return None


def _substituted(expression: n.Expression, values: dict[Var, n.Expression]) -> n.Expression:
    if isinstance(expression, n.Call):
        return n.Call(expression.name, tuple(_substituted(e, values) for e in expression.args))
    return values.get(expression, expression) if isinstance(expression, Var) else expression
