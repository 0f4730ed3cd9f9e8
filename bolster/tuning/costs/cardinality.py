"""Statistics of a set of solutions, and what each operator does to them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from bolster.algebra import nodes as n
from bolster.algebra.scope import mentioned_by
from bolster.model.terms import Var
from bolster.tuning.costs.selectivity import applied
from bolster.tuning.costs.statistics import Value

_FEW = 24  # distinct values, each of which a sample is likely to hold in its true share
_GUESSES = {"<": 0.4, "<=": 0.4, ">": 0.4, ">=": 0.4, "BOUND": 0.9}
TEXT_TESTS = frozenset({"CONTAINS", "STRSTARTS", "STRENDS", "REGEX"})
_TESTS = {*_GUESSES, *TEXT_TESTS, "=", "!=", "!", "&&", "||", "IN", "SAMETERM"}

Origin = tuple[float, int]  # a scan's rows, and its number
Dependency = tuple[frozenset[Var], frozenset[Var]]  # the first settle the second


@dataclass(frozen=True, slots=True)
class Variable:
    distinct: float
    domain: float  # the values that those are drawn from, which only a test of this one narrows
    length: float = 0  # of a text
    packed: float = 0  # its bytes, compressed
    columns: int = 1
    sample: tuple[Value, ...] = ()
    origins: tuple[Origin, ...] = ()  # the scans that have it
    among: float = 0  # of a MIN or MAX: the values of its group, one of which equals it


@dataclass(frozen=True, slots=True)
class Estimate:
    rows: float
    variables: Mapping[Var, Variable]
    dependencies: tuple[Dependency, ...] = ()

    def __getitem__(self, variable: Var) -> Variable:
        return self.variables.get(variable) or Variable(1, 1)


def resized(estimate: Estimate, rows: float) -> Estimate:
    """With fewer rows, taken at random, a value is gone if all of its rows are."""
    if rows >= estimate.rows:
        return replace(estimate, rows=rows)
    lost = 1 - rows / estimate.rows
    variables = {}
    for name, v in estimate.variables.items():
        left = v.distinct * (1 - lost ** max(estimate.rows / v.distinct, 1))
        variables[name] = Variable(
            max(left, 1), v.domain, v.length, v.packed, v.columns, v.sample, v.origins, v.among
        )
    return Estimate(rows, variables, estimate.dependencies)


def selectivity(estimate: Estimate, test: n.Expression) -> float:
    if not isinstance(test, n.Call):
        return 0.5
    variables = mentioned_by(test)
    each = 1 / max((estimate[v].domain for v in variables), default=1)
    if extremes := [estimate[v].among for v in variables if estimate[v].among]:
        each = 1 / min(extremes) if len(variables) > 1 else each
    is_plain = not any(isinstance(arg, n.Call) for arg in test.args)
    if test.name in ("=", "SAMETERM", "IN") and is_plain and each < 1 / _FEW:
        return min(each * (len(test.args) - 1), 1)
    if len(variables) == 1 and (passed := applied(test, estimate[min(variables, key=str)].sample)):
        return max(sum(map(bool, passed)), 0.3) / len(passed)
    shares = [selectivity(estimate, arg) for arg in test.args]
    match test.name:
        case "&&":
            return math.prod(shares)
        case "||":
            return 1 - math.prod(1 - share for share in shares)
        case "!":
            return 1 - shares[0]
        case "=" | "SAMETERM" | "IN":
            return min(each * (len(test.args) - 1), 1)
        case "!=":
            return max(1 - each, 0.5)
    return 0.05 if test.name in TEXT_TESTS else _GUESSES.get(test.name, 0.5)


def filtered(estimate: Estimate, test: n.Expression) -> Estimate:
    share = selectivity(estimate, test)
    result = resized(estimate, estimate.rows * share)
    if len(variables := mentioned_by(test)) != 1:
        return result
    (name,) = variables
    old = estimate[name]
    # What passes is the sample for the next test, so that the two ends of a range work together.
    sample = tuple(compress(old.sample, applied(test, old.sample) or ())) or old.sample
    distinct, domain = max(old.distinct * share, 1), max(old.domain * share, 1)
    narrowed = replace(old, distinct=distinct, domain=domain, sample=sample)
    return replace(result, variables={**result.variables, name: narrowed})


def extended(estimate: Estimate, name: Var, expression: n.Expression) -> Estimate:
    sources = mentioned_by(expression)
    distinct = combinations(estimate, sources)
    variable = Variable(distinct, distinct)
    dependencies = [(sources, frozenset({name}))]
    if isinstance(expression, Var):
        variable = estimate[expression]
        dependencies.append((frozenset({name}), sources))
    elif len(sources) == 1 and (
        values := applied(expression, sample := estimate[min(sources, key=str)].sample)
    ):
        if len(set(values)) < len(set(sample)):
            distinct = min(distinct, _distinct_behind(values))
        variable = Variable(distinct, distinct, sample=values)
    elif not isinstance(expression, n.Call) or expression.name in _TESTS:
        variable = Variable(min(distinct, 2), min(distinct, 2))
    variables = {**estimate.variables, name: variable}
    return Estimate(estimate.rows, variables, (*estimate.dependencies, *dependencies))


def _distinct_behind(sample: Sequence[Value]) -> float:
    """Chao's estimate: the values seen once and twice tell how many were not seen at all."""
    seen = Counter(sample)
    times = Counter(seen.values())
    return len(seen) + times[1] * (times[1] - 1) / (2 * times[2] + 2)


def joined(left: Estimate, right: Estimate) -> Estimate:
    rows = join_rows(left, right)
    sides = resized(left, rows), resized(right, rows)
    variables = {**sides[0].variables, **sides[1].variables}
    for name in left.variables.keys() & right.variables.keys():
        fewer = min(sides[0][name], sides[1][name], key=lambda v: v.distinct)
        variables[name] = replace(fewer, origins=(*left[name].origins, *right[name].origins))
    return Estimate(rows, variables, (*left.dependencies, *right.dependencies))


def join_rows(left: Estimate, right: Estimate) -> float:
    shared = left.variables.keys() & right.variables.keys()
    sides = [[side[name] for name in _essential(side, shared)] for side in (left, right)]
    domains = [_product(side, [v.domain for v in side]) for side in sides]
    if len(shared) > 1:  # along foreign keys, the largest table has a row for each combination
        domains = [min(d, _largest(side)) for d, side in zip(domains, (left, right), strict=True)]
    # Several columns of one table on each side are a foreign key, with the smaller's values.
    is_key = all(len(side) > 1 and _common(side) for side in sides)
    return left.rows * right.rows / (min(domains) if is_key else max(domains))


def _largest(estimate: Estimate) -> float:
    scanned = (rows for each in estimate.variables.values() for rows, _ in each.origins)
    return max(estimate.rows, 1, *scanned)


def united(parts: Sequence[Estimate]) -> Estimate:
    if len(parts) == 1:
        return parts[0]
    rows = sum(part.rows for part in parts)
    variables = {}
    for name in dict.fromkeys(name for part in parts for name in part.variables):
        having = [part for part in parts if name in part.variables]
        largest = max(having, key=lambda part: part.rows)
        # Values that hardly repeat within a part are taken not to repeat between parts.
        merge = sum if largest[name].distinct > largest.rows / 10 else max
        distinct, domain = (
            merge([getattr(part[name], what) for part in having]) for what in ("distinct", "domain")
        )
        origins = tuple((rows, number) for _, number in largest[name].origins[:1])
        length, packed = (
            sum(getattr(part[name], what) * part.rows for part in having) / max(rows, 1)
            for what in ("length", "packed")
        )
        columns, sample = largest[name].columns, largest[name].sample
        variables[name] = Variable(distinct, domain, length, packed, columns, sample, origins)
    common = [
        d for p in parts[:1] for d in p.dependencies if all(d in o.dependencies for o in parts)
    ]
    return Estimate(rows, variables, tuple(common))


def grouped(
    estimate: Estimate, keys: Collection[Var], made: Iterable[n.Aggregate] = ()
) -> Estimate:
    rows = combinations(estimate, keys) if keys else 1
    variables = {key: estimate[key] for key in keys}
    for aggregate in made:
        sources = mentioned_by(aggregate.argument) if aggregate.argument else ()
        size = max(estimate.rows / max(rows, 1), 1)
        values = 4 * math.sqrt(size)
        if aggregate.name != "COUNT":
            values *= combinations(estimate, sources)
        distinct = max(min(values, rows), 1)
        among = size if aggregate.name in ("MIN", "MAX") else 0
        variables[aggregate.variable] = Variable(distinct, distinct, among=among)
    dependencies = [(frozenset({key}), _settled(estimate, {key})) for key in keys]
    return Estimate(rows, variables, (*dependencies, (frozenset(keys), frozenset(variables))))


def combinations(estimate: Estimate, variables: Collection[Var]) -> float:
    """How many different values the variables have together."""
    essential = [estimate[name] for name in _essential(estimate, variables)]
    possible = _product(essential, [v.distinct for v in essential])
    if len(essential) > 1:  # rows fall among the possible ones at random
        drawn = -possible * math.expm1(-estimate.rows / possible)
        possible = max(drawn, *(v.distinct for v in essential))
    return max(min(possible, estimate.rows), 1)


def _common(variables: Sequence[Variable]) -> set[Origin]:
    return set(variables[0].origins).intersection(*(each.origins for each in variables))


def _product(variables: Sequence[Variable], counts: Sequence[float]) -> float:
    """Columns of one scan have no more combinations than it has rows."""
    left, product = set(range(len(variables))), 1.0
    for origin in sorted({origin for each in variables for origin in each.origins}):
        own = {i for i in left if origin in variables[i].origins}
        if len(own) > 1:
            product *= min(math.prod(counts[i] for i in own), origin[0])
            left -= own
    return max(min(product * math.prod(counts[i] for i in left), 1e30), 1)


def _essential(estimate: Estimate, variables: Collection[Var]) -> list[Var]:
    """Without those that the others settle."""
    kept = sorted(variables, key=lambda name: (estimate[name].distinct, name.name))
    for name in list(kept):
        others = [other for other in kept if other != name]
        if others and name in _settled(estimate, others):
            kept = others
    return kept


def _settled(estimate: Estimate, given: Iterable[Var]) -> frozenset[Var]:
    known, size = set(given), -1
    while len(known) > size:
        size = len(known)
        for first, second in estimate.dependencies:
            if first <= known:
                known |= second
    return frozenset(known)
