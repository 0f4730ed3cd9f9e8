"""The places in a query where a materialization may stand, and what is asked of each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope
from bolster.algebra.traverse import expressions, inputs, map_inputs, subexpressions
from bolster.model.terms import Literal, Var
from bolster.tuning.views.blocks import (
    Block,
    as_written,
    calls,
    flatten,
    plan_of,
    restored,
    scope_of,
)
from bolster.tuning.views.constants import is_canonical
from bolster.tuning.views.forms import Form, form_of, parts, variables_of

_MOST_TRIPLES = 150  # nested patterns are compared at each level
_IN_ORDER = ("SAMPLE", "GROUP_CONCAT")


@dataclass(frozen=True)
class Site:
    """A block, and what its solutions are for: `outputs`, which with `aggregates` are the keys."""

    atoms: tuple[n.Plan, ...]
    conditions: tuple[n.Expression, ...]
    outputs: Mapping[Var, n.Expression]
    aggregates: tuple[n.Aggregate, ...] | None = None
    results: Mapping[Var, n.Expression] = field(default_factory=dict)  # from the aggregates
    is_set: bool = False  # duplicates make no difference
    outer: frozenset[Var] = frozenset()  # what an EXISTS may bind from outside
    floating: frozenset[Var] = frozenset()  # those of the aggregates that add up doubles
    feeds_in_order: bool = False  # an aggregate further up depends on the order of rows

    @cached_property
    def scope(self) -> frozenset[Var]:
        return scope_of(self.atoms) | self.outer

    @cached_property
    def forms(self) -> Mapping[int, Form]:
        """Of the atoms whose solutions can be kept, by their places."""
        return {i: form_of(atom) for i, atom in enumerate(self.atoms) if _can_be_kept(atom)}

    @property
    def needs_order(self) -> bool:
        in_order = any(each.name in _IN_ORDER for each in self.aggregates or ())
        return self.feeds_in_order or in_order or bool(self.floating)


def _can_be_kept(atom: n.Plan) -> bool:
    """Whether it gives the same bag of solutions each time, under any names for its variables."""
    found = list(parts(atom))
    for part in found:
        match part:
            case n.Materialized() | n.OrderBy() | n.Slice():
                return False
            case n.Call(name) if name in n.VOLATILE or name == "NOW":
                return False
            case n.Aggregate(_, name, argument, distinct):
                if name in _IN_ORDER or (distinct and argument is None):
                    return False
            case n.Repeat(zero=True) if any(isinstance(p, Var) and p.hidden for p in found):
                return False
    return any(isinstance(part, n.Triple) for part in found)


def map_sites(query: n.Query, floating: frozenset[Var], change: Callable[[Site], Site]) -> n.Query:
    """Offers each site to `change`, outer ones first. Where none changes, the query stays as is."""
    if not _may_be_rewritten(query):
        return query
    needed = variables_of((query.variables, query.template, query.described))
    plan = _Walk(change, floating).pattern(query.plan, needed, is_set=query.form == "ASK")
    return query if plan is query.plan else replace(query, plan=plan)


def _may_be_rewritten(query: n.Query) -> bool:
    triples = 0
    for part in parts(query.plan):
        match part:
            case n.Triple():
                triples += 1
            case n.Call("BNODE", (_,)):  # its node is one for each solution, which is not kept
                return False
            case n.Values() | n.Extend(expression=Literal()):
                # These take their spelling from the wrappers that a materialization would hide.
                given = part.rows if isinstance(part, n.Values) else part.expression
                if not all(is_canonical(p) for p in parts(given) if isinstance(p, Literal)):
                    return False
    return triples <= _MOST_TRIPLES


@dataclass(frozen=True)
class _Walk:
    """Each method gives back the very plan that it was given, unless a site in it changed."""

    change: Callable[[Site], Site]
    floating: frozenset[Var]
    in_order: bool = False

    def pattern(
        self,
        plan: n.Plan,
        needed: Iterable[Var],
        is_set: bool = False,
        outer: frozenset[Var] = frozenset(),
    ) -> n.Plan:
        block = flatten(plan, outer)
        site = Site(block.atoms, block.conditions, _outputs(block, needed), is_set=is_set)
        return self._visited(replace(site, outer=outer)) or plan

    def _group(self, plan: n.Group) -> n.Plan:
        block = flatten(plan.plan)
        arguments = [each.argument and block.inlined(each.argument) for each in plan.aggregates]
        if calls(plan.aggregates, n.VOLATILE) or any(
            new is None and (old.distinct or old.argument is not None)
            for old, new in zip(plan.aggregates, arguments, strict=True)
        ):
            # COUNT(DISTINCT *) looks at all that is visible.
            return replace(self, in_order=True)._inputs(plan, in_scope(plan.plan))
        adding = (each.variable for each in plan.aggregates if each.name in ("SUM", "AVG"))
        known = _outputs(block, plan.keys)
        site = Site(
            block.atoms,
            block.conditions,
            {key: known.get(key) or block.inlined(key) or key for key in plan.keys},
            tuple(replace(a, argument=e) for a, e in zip(plan.aggregates, arguments, strict=True)),
            floating=frozenset(v for v in adding if as_written(v) in self.floating),
        )
        return self._visited(site) or plan

    def _visited(self, site: Site) -> n.Plan | None:
        given = replace(site, feeds_in_order=self.in_order)
        site = self.change(given)
        above = variables_of((tuple(site.outputs.values()), site.aggregates)) | site.outer
        block = restored(Block(site.atoms, site.conditions), above)
        below = replace(self, in_order=given.needs_order)
        used = above | variables_of(block.conditions)
        is_set = site.is_set and len(block.atoms) == 1 and not block.conditions
        atoms = tuple(
            below._atom(atom, used | scope_of(block.atoms[:i] + block.atoms[i + 1 :]), is_set)
            if not isinstance(atom, n.Bgp | n.Values | n.Graph | n.Materialized)
            else atom
            for i, atom in enumerate(block.atoms)
        )
        conditions = tuple(below._tested(each, site.scope) for each in block.conditions)
        if site is given and _are_same((*atoms, *conditions), (*block.atoms, *block.conditions)):
            return None
        defined = {v: value for v, value in site.outputs.items() if value is not v and value != v}
        plan = plan_of(Block(atoms, conditions, defined))
        if site.aggregates is None:
            return n.Project(plan, tuple(site.outputs))
        plan = n.Group(plan, tuple(site.outputs), site.aggregates)
        return plan_of(Block((plan,), (), site.results))

    def _atom(self, plan: n.Plan, needed: frozenset[Var], is_set: bool) -> n.Plan:
        match plan:
            case n.Group():
                return self._group(plan)
            case n.Distinct(inner):
                found = self.pattern(inner, in_scope(inner), is_set=True)
                return plan if found is inner else n.Distinct(found)
            case n.OrderBy():
                return self._inputs(plan, needed, is_set)
            case n.LeftJoin(left, right) | n.Minus(left, right):
                return self._inputs(plan, needed | (set(in_scope(left)) & set(in_scope(right))))
            case n.Union() | n.Slice():
                return self._inputs(plan, needed)
            case n.Filter(_, expression) | n.Extend(_, _, expression) if calls(
                expression, n.VOLATILE
            ):
                return self._inputs(plan, needed)
            case _:
                return self.pattern(plan, needed)

    def _inputs(self, plan: n.Plan, needed: Iterable[Var], is_set: bool = False) -> n.Plan:
        wanted = variables_of(expressions(plan)).union(needed)
        found = [self.pattern(each, wanted, is_set) for each in inputs(plan)]
        if _are_same(found, inputs(plan)):
            return plan
        return map_inputs(plan, lambda _: found.pop(0))

    def _tested(self, condition: n.Expression, outer: frozenset[Var]) -> n.Expression:
        """Within EXISTS only plain patterns are sites: others may see the outer solution."""
        match condition:
            case n.Call("!", (operand,)):
                found = self._tested(operand, outer)
                return condition if found is operand else n.Call("!", (found,))
            case n.Exists(n.Bgp() | n.Filter(n.Bgp()) as pattern) if not any(
                isinstance(e, n.Exists) for c in expressions(pattern) for e in subexpressions(c)
            ) and not calls(pattern, n.VOLATILE):
                inside = replace(self, in_order=False)
                shared = outer & variables_of(pattern)
                plan = inside.pattern(pattern, shared, is_set=True, outer=shared)
                # Its projection would hide the outer solution from the filters.
                return condition if plan is pattern else n.Exists(inputs(plan)[0])
            case _:
                return condition


def _outputs(block: Block, needed: Iterable[Var]) -> dict[Var, n.Expression]:
    wanted = set(needed)
    bound = (v for atom in block.atoms for v in in_scope(atom) if v in wanted)
    return {v: v for v in bound} | {v: e for v, e in block.definitions.items() if v in wanted}


def _are_same(found: Iterable[object], given: Iterable[object]) -> bool:
    return all(a is b for a, b in zip(found, given, strict=True))
