"""Rewriting a query to read materializations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope
from bolster.algebra.traverse import walk
from bolster.model.parameters import key_of
from bolster.model.terms import Constant, Literal, Var
from bolster.tuning.views.blocks import fresh
from bolster.tuning.views.candidate import Candidate
from bolster.tuning.views.constants import has_key, is_within, place_of, starts
from bolster.tuning.views.forms import Form, form_of, properties_of
from bolster.tuning.views.rollup import Columns, Unanswerable, answer
from bolster.tuning.views.sites import Site, map_sites

Names = Mapping[Var, Var]  # the site's variable for each of a candidate's
_MOST_STEPS = 500  # of the search for one candidate's atoms, which may all look alike
_BELOW, _ABOVE = ("<", "<="), (">", ">=")


def rewritten(
    query: n.Query,
    candidates: Sequence[Candidate],
    floating: frozenset[Var] = frozenset(),
    only_whole: bool = False,
) -> n.Query:
    """Each candidate in turn takes every place that it fits in what the earlier ones have left.

    With `only_whole`, one is used only where it is all but sure to be faster: it leaves no triples
    to join with, and unless it is grouped, it stands for all of the query's.
    """
    asked = properties_of(query.plan)
    usable = [c for c in candidates if c.dataset == query.dataset and c.properties <= asked]
    if only_whole:
        usable = [each for each in usable if each.partials is not None or each.properties == asked]

    def change(site: Site) -> Site:
        for candidate in usable:
            while found := served(site, candidate, only_whole):
                site = found
        return site

    return map_sites(query, floating, change) if usable else query


def used(query: n.Query) -> tuple[str, ...]:
    return tuple(dict.fromkeys(p.name for p in walk(query.plan) if isinstance(p, n.Materialized)))


def served(site: Site, candidate: Candidate, only_whole: bool = False) -> Site | None:
    """The site with the candidate in the place of its atoms, if that gives the same answer."""
    if site.needs_order and candidate.order and candidate.partials is None:
        return None
    if only_whole and len(candidate.atoms) != len(site.forms):
        return None
    for places, names in _embeddings(site, candidate):
        with suppress(Unanswerable):
            columns = _Stored(site, places, candidate, names)
            rest = answer(columns, columns.residual())
            return replace(rest, atoms=(columns.leaf(), *rest.atoms))
    return None


def _embeddings(site: Site, candidate: Candidate) -> Iterator[tuple[tuple[int, ...], Names]]:
    """The ways to find the candidate's atoms among the site's, with no two variables made one."""
    options = [[i for i, f in site.forms.items() if f.key == form.key] for form in candidate.forms]
    pending: list[tuple[tuple[int, ...], Names]] = [((), {})] if all(options) else []
    order = _joining_order(candidate, options) if pending else []
    for _ in range(_MOST_STEPS):
        if not pending:
            return
        places, names = pending.pop()
        if len(places) == len(order):
            yield places, names
            continue
        own = order[len(places)]
        form, scope = candidate.forms[own], in_scope(candidate.atoms[own])
        for place in (each for each in reversed(options[own]) if each not in places):
            pairs = zip(form.variables, site.forms[place].variables, strict=True)
            more = {variable: other for variable, other in pairs if variable in scope}
            merged = {**more, **names}
            agrees = more.items() <= merged.items() and len(set(merged.values())) == len(merged)
            if agrees and _have_same_constants(form, site.forms[place]):
                pending.append(((*places, place), merged))


def _joining_order(candidate: Candidate, options: list[list[int]]) -> list[int]:
    """Atoms with one place first, and then their neighbours, so that wrong ways end early."""
    order: list[int] = []
    known: set[Var] = set()
    while rest := [i for i in range(len(options)) if i not in order]:
        ranks = ((known.isdisjoint(candidate.forms[i].variables), len(options[i]), i) for i in rest)
        order.append(min(ranks)[2])
        known.update(candidate.forms[order[-1]].variables)
    return order


def _have_same_constants(own: Form, other: Form) -> bool:
    pairs = zip(own.constants, other.constants, strict=True)
    return all(has_key(given, key_of(kept)) for kept, given in pairs)


class _Stored(Columns):
    def __init__(
        self, site: Site, places: Collection[int], candidate: Candidate, names: Names
    ) -> None:
        super().__init__(site, places, candidate.partials is not None)
        self._candidate, self._names = candidate, names
        self._keys = [(column, form_of(value)) for column, value in candidate.keys]
        self._read: dict[Var, Var] = {}  # the site's variable for each column that it uses

    def _same(self, own: Form, other: Form) -> bool:
        pairs = zip(own.variables, other.variables, strict=True)
        return (
            own.key == other.key
            and all(
                self._names[v] == w if v in self._names else w not in self.site.scope
                for v, w in pairs
            )
            and _have_same_constants(own, other)
        )

    def _is(self, own: n.Expression, other: n.Expression) -> bool:
        return self._same(form_of(own), form_of(other)) and self.is_within(other)

    def residual(self) -> list[n.Expression]:
        """The site's conditions that are yet to be applied. Each of the view's must follow."""
        left = list(self.site.conditions)
        for own in self._candidate.conditions:
            others = [each for each in left if not self._is(own, each)]
            if len(others) == len(left) and not any(
                self._implies(each, own) for each in self.site.conditions
            ):
                raise Unanswerable
            left = others
        return left

    def _implies(self, given: n.Expression, own: n.Expression) -> bool:
        if self._is(own, given):
            return True
        match given, own:
            case n.Call("||", options), _:
                return all(self._implies(each, own) for each in options)
            case _, n.Call("&&", parts):
                return all(self._implies(given, each) for each in parts)
            case _, n.Call("||", options):
                return any(self._implies(given, each) for each in options)
            case n.Call("&&", parts), _:
                return any(self._implies(each, own) for each in parts)
            case (
                n.Call(name, (tested, Literal() as constant)),
                n.Call("<=" | ">=" as limit, (limited, Literal() as bound)),
            ) if name in (_BELOW if limit == "<=" else _ABOVE) and self._is(limited, tested):
                place = place_of(bound)
                return place is not None and is_within(constant, place, limit == "<=")
        return False

    def _find(self, expression: n.Expression) -> Var | None:
        form = form_of(expression)
        return next((column for column, own in self._keys if self._same(own, form)), None)

    def _reading(self, column: Var | None) -> Var | None:
        return column and self._read.setdefault(column, self._names.get(column) or fresh())

    def key(self, expression: n.Expression) -> Var | None:
        return self._reading(self._find(expression))

    def cut(self, grain: str, expression: n.Expression, bound: Constant) -> Var | None:
        column = self._find(n.Call(grain, (expression,)))
        return self._reading(column) if column and starts(bound, grain) else None

    def partial(self, name: str, argument: n.Expression | None, distinct: bool) -> Var | None:
        form = form_of(argument)
        for each in self._candidate.partials or ():
            is_alike = (each.name, each.distinct) == (name, distinct)
            if is_alike and self._same(form_of(each.argument), form):
                return self._reading(each.variable)
        return None

    def has_only_keys(self, columns: Collection[object]) -> bool:
        return all(self._read.get(key) in columns for key, _ in self._keys)

    def leaf(self) -> n.Materialized:
        columns = tuple((variable, column) for column, variable in self._read.items())
        bound = self.certain.intersection(self._read.values())
        return n.Materialized(self._candidate.name, columns, bound)
