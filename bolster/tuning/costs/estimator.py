"""The rows that a plan gives, and the work that it takes."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from bolster.algebra import nodes as n
from bolster.algebra.scope import in_scope, mentioned, mentioned_by
from bolster.algebra.traverse import conjuncts, expressions, inputs, subexpressions
from bolster.engines import held
from bolster.model.terms import Iri, Literal, Var
from bolster.model.views import Attribute, Same, TermMap, attributes_of
from bolster.tuning.costs import cardinality as c
from bolster.tuning.costs.cardinality import Estimate, Variable
from bolster.tuning.costs.metrics import GROUP_ROWS, Work
from bolster.tuning.costs.statistics import TableStatistics, name_of

Wanted = frozenset[Var]
Tests = tuple[n.Expression, ...]

_PLACES = ("source", "kept")
_ROW_GROUP = 120_000  # of a source: the least that is read of a sorted file
DICTIONARY_SIZE = 2**15  # of a kept file's row group
_PAGE = 8_000  # rows of a kept file: the least that is read of it
_RANKED = 10  # times a LIMIT, the rows that are at some time among the first
_WALK = 5  # the steps that a repeated path is taken to have
# Of a compressed file, in bytes.
_FILE, _COLUMN, _NUMBER = 400, 300, 3


@dataclass(frozen=True, slots=True)
class Stored:
    """A result that is kept, or might be."""

    estimate: Estimate
    order: tuple[Var, ...]

    def bytes(self) -> float:
        rows, total = max(self.estimate.rows, 1), float(_FILE)
        group = min(rows, GROUP_ROWS)
        for name, variable in self.estimate.variables.items():
            value = variable.packed or _NUMBER * variable.columns
            runs = rows
            if name in self.order:
                prefix = self.order[: self.order.index(name) + 1]
                runs = min(rows, 2 * c.combinations(self.estimate, prefix))
            # Each row group has its own dictionary, if its values repeat enough for one.
            own = max(min(variable.distinct, runs * group / rows), 1)
            dictionary = own * value * rows / group + runs * math.log2(own) / 8
            total += _COLUMN + (dictionary if own <= DICTIONARY_SIZE else rows * value)
        return total

    def is_held(self) -> bool:
        return self.estimate.rows <= held.MOST_ROWS and self.bytes() <= held.LARGEST


def estimate(
    plan: n.Plan, statistics: Mapping[str, TableStatistics], stored: Mapping[str, Stored]
) -> tuple[Estimate, dict[str, float]]:
    """What becomes of the result is not counted: see `returning` and `writing`."""
    estimator, columns = _Estimator(statistics, stored), in_scope(plan)
    result = estimator.visit(plan, frozenset(columns), ())
    variables = {name: result[name] for name in columns}
    return replace(result, variables=variables), {"query": 1, **estimator.work}


def itemized(
    plan: n.Plan,
    statistics: Mapping[str, TableStatistics],
    stored: Mapping[str, Stored],
    staying: Collection[n.Expression],
) -> dict[int, tuple[Estimate, Work]]:
    """By the `id` of each node: its solutions, and the work of all of its subplan.

    The tests that are `staying` are applied where they stand.
    """
    found: dict[int, tuple[Estimate, Work]] = {}

    class Itemizer(_Estimator):
        def visit(self, plan: n.Plan, wanted: Wanted, tests: Tests) -> Estimate:
            before = dict(self.work)
            if isinstance(plan, n.Filter) and plan.condition in staying:
                given = self.visit(plan.plan, wanted | mentioned_by(plan.condition), tests)
                result = self._tested(given, (plan.condition,))
            else:
                result = super().visit(plan, wanted, tests)
            found[id(plan)] = result, {u: x - before.get(u, 0) for u, x in self.work.items()}
            return result

    Itemizer(statistics, stored).visit(plan, frozenset(in_scope(plan)), ())
    return found


def bytes_read(work: Work) -> float:
    """Before compression."""
    return sum(8 * work.get(f"{p} value", 0) + work.get(f"{p} text byte", 0) for p in _PLACES)


def returning(work: Work, rows: float, columns: int) -> Work:
    planned = work.get("term planned", 0) + columns
    return {**work, "value returned": rows * columns, "term planned": planned}


def writing(work: Work, stored: Stored) -> Work:
    result = stored.estimate
    sorted_rows = work.get("row sorted", 0) + result.rows * bool(stored.order)
    values = result.rows * width(result, result.variables)
    return {**work, "row sorted": sorted_rows, "value written": values}


class _Estimator:
    """Like an engine, it reads only `wanted` variables, and applies `tests` as soon as it can."""

    def __init__(
        self, statistics: Mapping[str, TableStatistics], stored: Mapping[str, Stored]
    ) -> None:
        self._statistics, self._stored = statistics, stored
        self._scans = count(1)
        self.work: defaultdict[str, float] = defaultdict(float)

    def visit(self, plan: n.Plan, wanted: Wanted, tests: Tests) -> Estimate:
        wanted = wanted.union(*map(mentioned_by, tests))
        match plan:
            case n.Filter(inner, condition):
                return self.visit(inner, wanted, (*tests, *conjuncts(condition)))
            case n.Project(inner, variables):
                result = self.visit(inner, wanted & frozenset(variables), tests)
                return replace(result, variables={name: result[name] for name in variables})
            case n.Union(operands):
                return c.united([self.visit(operand, wanted, tests) for operand in operands])
            case n.Join(operands):
                return self._join(operands, wanted, tests)
        early, late = _split(tests, _open_to_tests(plan))
        return self._tested(self._operator(plan, wanted, early), late)

    def _operator(self, plan: n.Plan, wanted: Wanted, tests: Tests) -> Estimate:
        needed = wanted.union(*map(mentioned_by, expressions(plan)))
        match plan:
            case n.Match(variables, scans, unique):
                wanted = wanted if unique else wanted.union(variables)
                result = c.united([self._scan(scan, wanted, tests) for scan in scans])
                return result if unique else self._group(result, in_scope(plan))
            case n.Materialized():
                return self._kept(plan, wanted, tests)
            case n.Values(variables, given):
                size = max(len(given), 1)
                return Estimate(len(given), dict.fromkeys(variables, Variable(size, size)))
            case n.Extend(inner, name, expression):
                result = self.visit(inner, needed if name in wanted else wanted, tests)
                self._evaluate(result, expression)
                return c.extended(result, name, expression)
            case n.Group(inner, keys, aggregates):
                needed = frozenset(keys).union(*map(mentioned_by, expressions(plan)))
                return self._group(self.visit(inner, needed, tests), keys, aggregates)
            case n.Distinct(inner):
                return self._group(
                    self.visit(inner, frozenset(in_scope(inner)), tests), in_scope(inner)
                )
            case n.LeftJoin() | n.Minus():
                return self._outer(plan, needed, tests)
            case n.OrderBy(inner):
                result = self.visit(inner, needed, tests)
                self.work["row sorted"] += result.rows
                return result
            case n.Slice(inner, _, limit):
                result = self.visit(inner, wanted, ())
                if limit is None:
                    return result
                if _is_ordered(inner):  # the others are only compared with the last of the first
                    self.work["row sorted"] -= max(result.rows - _RANKED * limit, 0)
                    self.work["probe"] += result.rows
                return c.resized(result, min(result.rows, limit))
        # A closure, or a graph's triples: each solution gives several, and repeats are removed.
        first, *_ = (self.visit(each, frozenset(in_scope(each)), ()) for each in inputs(plan))
        rows = first.rows * (len(plan.template) if isinstance(plan, n.Construct) else _WALK)
        self.work["group value"] += 2 * rows
        unknown = Variable(max(first.rows, 1), max(first.rows, 1))
        return Estimate(rows, {v: first.variables.get(v, unknown) for v in in_scope(plan)})

    def _scan(self, scan: n.Scan, wanted: Wanted, tests: Tests) -> Estimate:
        """Each term is a variable here, so that a condition is a test like any other."""
        table = self._statistics.get(scan.wrapper) or TableStatistics("", 0, {})
        terms = {binding.variable: binding.term for binding in scan.bindings}
        for same in (each for each in scan.conditions if isinstance(each, Same)):
            sides: list[n.Expression] = []
            for term in (same.left, same.right):
                if isinstance(term, Iri | Literal):
                    sides.append(term)
                else:
                    sides.append(name := Var(f".{term}"))
                    terms[name] = term
                    wanted |= {name}
            tests = (n.Call("=", tuple(sides)), *tests)
        origin = float(max(table.rows, 1)), next(self._scans)
        variables = {name: _variable(term, table, origin) for name, term in terms.items()}
        made_of = {name: set(attributes_of(term)) for name, term in terms.items()}
        dependencies = []
        for name, variable in variables.items():
            is_key = variable.distinct >= table.rows
            parts = (o for o in terms if is_key or (made_of[o] and made_of[o] <= made_of[name]))
            dependencies.append((frozenset({name}), frozenset(parts)))
        columns = {name: table.columns.get(name_of(attributes_of(t))) for name, t in terms.items()}
        whole = Estimate(table.rows, variables, tuple(dependencies))
        order = [name for name, column in columns.items() if column and column.is_sorted]
        result = self._read(whole, wanted, tests, order, "source")
        required = [columns[b.variable] for b in scan.bindings if b.guard is None]
        present = min((column.present for column in required if column), default=1)
        result = c.resized(result, result.rows * present)
        return replace(result, variables={b.variable: result[b.variable] for b in scan.bindings})

    def _kept(self, plan: n.Materialized, wanted: Wanted, tests: Tests) -> Estimate:
        stored, names = self._stored[plan.name], {kept: name for name, kept in plan.columns}
        scan, variables = next(self._scans), {}
        for name, kept in plan.columns:
            variable = stored.estimate[kept]
            origins = tuple((rows, scan * 1000 + number) for rows, number in variable.origins)
            variables[name] = replace(variable, origins=(*origins, (stored.estimate.rows, scan)))

        def renamed(columns: Iterable[Var]) -> frozenset[Var]:
            return frozenset(names.get(each) or Var(f".{scan}{each}") for each in columns)

        dependencies = tuple((renamed(a), renamed(b)) for a, b in stored.estimate.dependencies)
        whole = Estimate(stored.estimate.rows, variables, dependencies)
        order = [names.get(kept, Var(".unread")) for kept in stored.order]
        return self._read(whole, wanted, tests, order, "kept")

    def _read(
        self, whole: Estimate, wanted: Wanted, tests: Tests, order: Sequence[Var], place: str
    ) -> Estimate:
        """Tests of the first columns that a file is sorted by skip most of it."""
        narrowed, pieces = whole, 1.0
        group = _PAGE if place == "kept" else _ROW_GROUP
        for name in order:
            own = [test for test in tests if mentioned_by(test) == {name} and _is_range(test)]
            for test in own:
                narrowed = c.filtered(narrowed, test)
            if (pieces := pieces * narrowed[name].distinct) * group > narrowed.rows:
                break
        rows = min(whole.rows, narrowed.rows + group)
        read = [whole[name] for name in wanted & whole.variables.keys()]
        self.work[f"{place} scan"] += 1
        self.work[f"{place} value"] += rows * sum(variable.columns for variable in read)
        self.work[f"{place} text byte"] += sum(_text_read(v, rows, whole.rows) for v in read)
        self.work["row scanned"] += rows
        return self._tested(whole, tests, rows / max(whole.rows, 1))

    def _tested(self, result: Estimate, tests: Tests, share: float = 1) -> Estimate:
        for test in tests:
            self._evaluate(result, test, share)
            result = c.filtered(result, test)
        return result

    def _evaluate(self, rows: Estimate, expression: n.Expression, share: float = 1) -> None:
        for part in subexpressions(expression):
            if isinstance(part, n.Exists):
                shared = mentioned(part.pattern) & rows.variables.keys()
                self._hash_join(rows, self.visit(part.pattern, frozenset(shared), ()), shared, 0)
            elif isinstance(part, n.Call):
                self.work["term planned"] += 1
                self.work["test"] += rows.rows * share
                if part.name in c.TEXT_TESTS:
                    length = sum(rows[name].length for name in mentioned_by(part))
                    self.work["text byte tested"] += rows.rows * share * length

    def _join(self, operands: Sequence[n.Plan], wanted: Wanted, tests: Tests) -> Estimate:
        """Starts from the smallest operand, and adds whichever leaves the fewest rows."""
        scopes, seen = [frozenset(in_scope(operand)) for operand in operands], set[Var]()
        for scope in scopes:
            wanted |= scope & seen
            seen |= scope
        pending, late = [], tests
        for operand, scope in zip(operands, scopes, strict=True):
            pending.append(self.visit(operand, wanted & scope, _split(tests, scope)[0]))
            late = _split(late, scope)[1]
        pending.sort(key=lambda each: each.rows)
        result = pending.pop(0)
        while pending:
            near = [p for p in pending if not p.variables.keys().isdisjoint(result.variables)]
            best = min((near or pending)[:8], key=lambda each: c.join_rows(result, each))
            pending = [each for each in pending if each is not best]
            both = c.joined(result, best)
            self._hash_join(result, best, wanted, both.rows)
            ready, late = _split(late, both.variables.keys())
            result = self._tested(both, ready)
        return self._tested(result, late)

    def _hash_join(self, a: Estimate, b: Estimate, wanted: Collection[Var], rows: float) -> None:
        small, large = sorted((a, b), key=lambda each: each.rows)
        values = width(small, wanted)
        self.work["value hashed"] += small.rows * values
        self.work["probe"] += large.rows
        self.work["value joined"] += rows * values

    def _outer(self, plan: n.LeftJoin | n.Minus, wanted: Wanted, tests: Tests) -> Estimate:
        wanted |= frozenset(in_scope(plan.left)).intersection(in_scope(plan.right))
        left = self.visit(plan.left, wanted, tests)
        conditions = tuple(test for each in expressions(plan) for test in conjuncts(each))
        right = self.visit(plan.right, wanted, _split(conditions, in_scope(plan.right))[0])
        both = c.joined(left, right)
        self._hash_join(left, right, wanted, both.rows)
        if isinstance(plan, n.Minus):
            return c.resized(left, max(left.rows - both.rows, left.rows / 10))
        variables = {**both.variables, **left.variables}
        return Estimate(max(both.rows, left.rows), variables, both.dependencies)

    def _group(
        self, rows: Estimate, keys: Collection[Var], aggregates: Sequence[n.Aggregate] = ()
    ) -> Estimate:
        result = c.grouped(rows, keys, aggregates)
        for aggregate in aggregates:
            if aggregate.argument is not None:
                self._evaluate(rows, aggregate.argument)
                if aggregate.distinct:
                    self._group(rows, {*keys, *mentioned_by(aggregate.argument)})
        values = width(rows, keys) + len(aggregates)
        self.work["term planned"] += len(aggregates)
        self.work["value grouped"] += rows.rows * values
        self.work["group value"] += result.rows * values
        return result


def _variable(term: TermMap, table: TableStatistics, origin: c.Origin) -> Variable:
    key = attributes_of(term)
    if isinstance(term, Iri | Literal):
        return Variable(1, 1, columns=0)
    if (column := table.columns.get(name_of(key))) is None:  # a node for each row, or RDF
        return Variable(origin[0], origin[0], origins=(origin,))
    sample = column.sample if isinstance(term, Attribute) else ()
    size = column.length, column.packed
    return Variable(column.distinct, column.distinct, *size, len(key), sample, (origin,))


def width(rows: Estimate, names: Iterable[Var]) -> float:
    """In values, of which a long text counts as several."""
    return sum(v.columns + v.length / 16 for name in names if (v := rows.variables.get(name)))


def _text_read(variable: Variable, rows: float, whole: float) -> float:
    """Few texts are a dictionary in each row group, which is read whole for any of its rows."""
    is_plain = variable.distinct > min(whole, _ROW_GROUP) / 4
    return variable.length * (rows if is_plain else variable.distinct * (1 + rows // _ROW_GROUP))


def _is_ordered(plan: n.Plan) -> bool:
    return _is_ordered(plan.plan) if isinstance(plan, n.Project) else isinstance(plan, n.OrderBy)


def _is_range(test: n.Expression) -> bool:
    return (
        isinstance(test, n.Call)
        and test.name in ("=", "SAMETERM", "IN", "<", "<=", ">", ">=", "STRSTARTS")
        and not any(isinstance(arg, n.Call) for arg in test.args)
    )


def _open_to_tests(plan: n.Plan) -> Collection[Var]:
    """The variables whose tests may be applied before this operator."""
    match plan:
        case n.Match() | n.Materialized():
            return in_scope(plan)
        case n.Group(keys=keys):
            return keys
        case n.Extend() | n.OrderBy() | n.Distinct() | n.LeftJoin() | n.Minus():
            return in_scope(inputs(plan)[0])
    return ()


def _split(tests: Tests, scope: Collection[Var]) -> tuple[Tests, Tests]:
    """Those that need no more than `scope`, and the others."""
    known = frozenset(scope)
    fits = [bool(names := mentioned_by(test)) and names <= known for test in tests]
    pairs = list(zip(tests, fits, strict=True))
    return tuple(t for t, fit in pairs if fit), tuple(t for t, fit in pairs if not fit)
