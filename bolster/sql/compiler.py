"""A plan as one SQL relation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bolster.algebra import nodes as n
from bolster.algebra.scope import mentioned_by
from bolster.model.facts import Table
from bolster.model.kinds import Native
from bolster.model.terms import Var
from bolster.sql import aggregates, joins
from bolster.sql import text as sql
from bolster.sql.closure import closure
from bolster.sql.comparison import sort_keys
from bolster.sql.constants import respell_constants
from bolster.sql.construct import construct
from bolster.sql.expressions import Evaluator, forget_solution
from bolster.sql.match import match
from bolster.sql.relation import Names, Relation, Terms
from bolster.sql.share_groups import share_groups
from bolster.sql.tables import worth_naming
from bolster.sql.terms import Term, boolean
from bolster.vocabulary import BOOLEAN


def compile_plan(
    plan: n.Plan, tables: Mapping[str, Table], kept: Mapping[str, Relation] | None = None
) -> Relation:
    """The result is sealed: each of its terms is plain columns. `kept` has the materializations."""
    names = Names()
    read = worth_naming(plan, tables)
    aliases = {name: sql.identifier(f"{names.new('w')}:{name}") for name in read}
    named = {**tables, **{name: replace(tables[name], sql=a) for name, a in aliases.items()}}
    heads = [f"{a} AS NOT MATERIALIZED (FROM {tables[name].sql})" for name, a in aliases.items()]
    compiler = _Compiler(named, known := dict(kept or {}), names)
    plan, shared = share_groups(respell_constants(plan, tables))
    for name, group in shared.items():
        rows = compiler.relation(group)
        heads.append(f"{(alias := names.new('g'))} AS MATERIALIZED {rows.source}")
        known[name] = replace(rows, source=alias)
    relation = names.seal(compiler.relation(plan))
    if not heads:
        return relation
    source = "(WITH " + ",\n".join(heads) + f"\nSELECT * FROM {relation.source})"
    return replace(relation, source=source)


@dataclass(frozen=True)
class _Compiler:
    tables: Mapping[str, Table]
    kept: Mapping[str, Relation]
    names: Names
    outer: Terms = field(default_factory=dict)  # within EXISTS, the solution being tested

    def relation(self, plan: n.Plan) -> Relation:
        match plan:
            case n.Match() | n.Materialized() | n.Values() | n.Closure():
                return self._substituted(self._leaf(plan))
            case n.Join(operands):
                return self._join(operands)
            case n.Union(operands):
                return joins.union([self._operand(each) for each in operands], self.names)
            case n.LeftJoin():
                return self.names.compact(self._left_join(plan))
            case n.Minus(left, right):
                return self._minus(self._operand(left), self.names.seal(self._operand(right)))
            case n.Filter(inner, condition):
                evaluator = self._evaluator(self.relation(inner))
                test = evaluator.test(condition)
                return evaluator.relation.filtered(test)
            case n.Extend(inner, variable, expression):
                evaluator = self._evaluator(self.relation(inner))
                bound = {variable: evaluator.operand(expression)}
                return evaluator.relation.with_terms(bound).filtered(
                    joins.agreement(self.outer, bound)
                )
            case n.Group():
                return self._group(plan)
            case n.OrderBy(inner, keys):
                return self._order(self.relation(inner), keys)
            case n.Project(inner, variables):
                visible = {v: term for v, term in self.outer.items() if v in variables}
                found = replace(self, outer=visible).relation(inner)
                return replace(found, terms={v: found.term(v) for v in variables})
            case n.Distinct(inner):
                return self._distinct(inner)
            case n.Slice():
                return self._slice(plan)
            case n.Construct(inner, template):
                return construct(self.relation(inner), template, self.names)
            case _:
                raise AssertionError(f"{type(plan).__name__} must be rewritten first")

    def _operand(self, plan: n.Plan) -> Relation:
        return replace(forget_solution(self.relation(plan)), order=())

    def _evaluator(self, relation: Relation) -> Evaluator:
        def pattern(plan: n.Plan, outer: Terms) -> Relation:
            return replace(self, outer=outer).relation(plan)

        return Evaluator(relation, self.outer, self.names, pattern)

    def _substituted(self, relation: Relation) -> Relation:
        return relation.filtered(joins.agreement(self.outer, relation.terms))

    def _leaf(self, plan: n.Match | n.Materialized | n.Values | n.Closure) -> Relation:
        match plan:
            case n.Match():
                return match(plan, self.tables, self.names)
            case n.Materialized(name, columns):
                rows = self.kept[name]
                terms = {variable: rows.term(stored) for variable, stored in columns}
                return self.names.seal(replace(rows, terms=terms, sealed=False))
            case n.Values():
                return joins.inline(plan, {}, self.names)
            case n.Closure(edges, seeds):
                alone = replace(self, outer={})
                return closure(
                    plan,
                    alone.relation(edges),
                    alone.relation(seeds) if seeds else None,
                    self.names,
                )

    def _join(self, operands: tuple[n.Plan, ...]) -> Relation:
        data = [each for each in operands if isinstance(each, n.Values)]
        pending = [self._operand(each) for each in operands if not isinstance(each, n.Values)]
        result = pending.pop(0) if pending else self.relation(data.pop(0))
        while pending:
            linked = (
                i for i, each in enumerate(pending) if each.terms.keys() & result.terms.keys()
            )
            result = joins.inner_join(result, pending.pop(next(linked, 0)), self.names)
        for values in data:
            rows = self._substituted(joins.inline(values, result.terms, self.names))
            result = joins.inner_join(result, rows, self.names)
        return result

    def _left_join(self, plan: n.LeftJoin) -> Relation:
        left, right = self._operand(plan.left), self.names.seal(self._operand(plan.right))
        if any("EXISTS (" in test for test in left.where):  # which would else run after the join
            left = self.names.seal(left)
        agree = joins.agreement(left.terms, right.terms)
        if plan.condition is None:
            return joins.left_join(left, right, agree)
        both = replace(right, terms=joins.merged(left.terms, right.terms)).filtered(agree)
        evaluator = self._evaluator(both)
        test = evaluator.test(plan.condition)
        if not evaluator.nests:
            return joins.left_join(left, right, sql.and_(agree, test))
        # The condition needs subqueries, which ON has no place for.
        matching = replace(evaluator.relation, terms=right.terms, sealed=False).filtered(test)
        return joins.left_join(left, self.names.seal(matching), sql.TRUE, lateral=True)

    def _minus(self, left: Relation, right: Relation) -> Relation:
        shared = [v for v in left.terms if v in right.terms and not v.hidden]
        overlap = sql.or_(
            *(sql.and_(left.terms[v].bound(), right.terms[v].bound()) for v in shared)
        )
        removing = right.filtered(overlap, joins.agreement(left.terms, right.terms))
        return left.filtered(f"NOT EXISTS ({removing.select([])})") if shared else left

    def _group(self, plan: n.Group) -> Relation:
        given = self.relation(plan.plan)
        is_plain = given.has_plain_columns() and not (self.outer or given.order)
        evaluator = self._evaluator(given if is_plain else self.names.seal(given))
        solution = evaluator.relation.terms
        keys = {variable: evaluator.relation.term(variable) for variable in plan.keys}
        columns = ", ".join(dict.fromkeys(c for term in keys.values() for c in term.columns()))
        results: dict[Var, Term] = {}
        for each in plan.aggregates:
            if each.argument is None:
                visible = [term for variable, term in solution.items() if not variable.hidden]
                results[each.variable] = aggregates.count_solutions(visible, each.distinct)
                continue
            adds = each.name in ("SUM", "AVG", "TOTAL")
            term = evaluator.operand(each.argument, by_value=adds and not each.distinct)
            if self.outer:  # SQL gives an aggregate over outer columns alone to the outer query
                term = evaluator.shared(term, always=True)
            first = sql.TRUE
            if each.distinct and (adds or each.name == "GROUP_CONCAT"):
                partition = ", ".join(filter(None, [columns, *term.columns()]))
                window = f"row_number() OVER ({partition and 'PARTITION BY ' + partition}) = 1"
                first = evaluator.shared(boolean(window), always=True).parts[Native(BOOLEAN)][0]
            rows = aggregates.Rows(bool(plan.keys), first, evaluator.relation.order_by())
            results[each.variable] = aggregates.aggregate(each, term, rows)
        grouped = replace(evaluator.relation, terms={**keys, **results}, order=(), sealed=False)
        # Keys that are never bound have no columns, yet make no group of no rows.
        no_columns = "GROUP BY () HAVING count(*) > 0" if keys else "GROUP BY ()"
        tail = f"GROUP BY {columns}" if columns else no_columns
        return self.names.seal(grouped, tail)

    def _order(self, relation: Relation, keys: tuple[n.OrderKey, ...]) -> Relation:
        evaluator = self._evaluator(relation)
        terms = [(evaluator.operand(key.expression, by_value=True), key.descending) for key in keys]
        order = tuple((key, down) for t, down in terms if not t.constant for key in sort_keys(t))
        # Sealed, so that no key is a bare number, which would mean a position.
        sealed = evaluator.relation.is_sealed_with(key for key, _ in order)
        return self.names.seal(replace(evaluator.relation, order=order, sealed=sealed))

    def _distinct(self, plan: n.Plan) -> Relation:
        match plan:
            case n.Project(n.OrderBy(inner, keys), variables) if all(
                mentioned_by(key.expression) <= set(variables) for key in keys
            ):
                return self._order(self._distinct(n.Project(inner, variables)), keys)
        relation = self.relation(plan)
        if not relation.order:
            return self.names.seal(relation, distinct=True)
        relation = self.names.seal(relation)
        return self._numbered(relation, relation.columns(), "= 1")

    def _numbered(self, relation: Relation, partition: list[str], test: str) -> Relation:
        """The rows whose place in their partition, in the relation's order, passes the test."""
        within = f"PARTITION BY {', '.join(partition)} " if partition else ""
        return self.names.seal(
            relation, f"QUALIFY row_number() OVER ({within}{relation.order_by()}) {test}"
        )

    def _slice(self, plan: n.Slice) -> Relation:
        relation = self.names.seal(self.relation(plan.plan))
        if plan.per is not None:
            last = 2**62 if plan.limit is None else plan.offset + plan.limit
            graph = list(relation.term(plan.per).columns())
            return self._numbered(relation, graph, f"BETWEEN {plan.offset + 1} AND {last}")
        limit = "" if plan.limit is None else f"LIMIT {plan.limit}"
        offset = f"OFFSET {plan.offset}" if plan.offset else ""
        return self.names.seal(
            relation, " ".join(filter(None, [relation.order_by(), limit, offset]))
        )
