"""A result after its wrappers have gained files, from the old result and the new files alone."""

from collections.abc import Mapping
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import bottom_up, inputs, walk
from bolster.model.facts import Ascii, Claim, Contained, Determined, Disjoint, Facts, Table, Unique
from bolster.model.kinds import Resource, tag_of, unify
from bolster.optimizer import optimize
from bolster.sources.prepared import Prepared
from bolster.sql.compiler import compile_plan
from bolster.sql.relation import Relation
from bolster.sql.terms import conform
from bolster.tuning.views.manifest import Entry
from bolster.vocabulary import DOUBLE, FLOAT

_COMBINING = {"COUNT": "TOTAL", "SUM": "TOTAL", "MIN": "MIN", "MAX": "MAX"}
_OLD, _NEW = "old", "new"


def grown(
    entry: Entry,
    old: Relation,
    whole: Relation,
    plan: n.Plan,
    prepared: Mapping[str, Prepared],
    facts: Facts,
) -> Relation | None:
    """The solutions of `whole` in its kinds, or None unless that is sure to be sound.

    It is sound where each new row adds solutions of its own, and changes none of the others.
    """
    candidate = entry.option.candidate
    gained = _gained(entry, prepared)
    if not gained or not isinstance(plan, n.Project | n.Group) or not _adds_up(entry, whole):
        return None

    def holds_for_any_part(claim: Claim) -> bool:
        """The plan must also be right for the old files. Only a foreign key needs all rows."""
        targets = {name for name, _ in claim.whole} if isinstance(claim, Contained) else set()
        is_known = isinstance(claim, Unique | Disjoint | Determined | Ascii | Contained)
        return is_known and targets.isdisjoint(gained) and facts.holds(claim)

    rows = optimize(plan.plan, Facts(facts.tables, holds_for_any_part))
    matches = [p for p in walk(rows) if isinstance(p, n.Match) and _reads(p, gained)]
    if len(matches) != 1 or not matches[0].unique or not _is_linear(rows, matches[0]):
        return None
    (match,) = matches
    if not candidate.order and candidate.partials is None and len(match.scans) > 1:
        return None  # its rows are to stay in the order of the sources
    added = replace(match, scans=tuple(scan for scan in match.scans if scan.wrapper in gained))
    rows = bottom_up(rows, lambda node: added if node is match else node)
    if (tables := _tables(gained, prepared)).keys() != gained.keys():
        return None
    new = compile_plan(replace(plan, plan=rows), {**facts.tables, **tables})
    variables = candidate.query.variables
    both: n.Plan = n.Union(
        tuple(
            n.Materialized(name, tuple(zip(variables, variables, strict=True)), frozenset())
            for name in (_OLD, _NEW)
        )
    )
    if isinstance(plan, n.Group):
        combined = (
            n.Aggregate(a.variable, _COMBINING[a.name], a.variable) for a in plan.aggregates
        )
        both = n.Group(both, plan.keys, tuple(combined))
    return _in_kinds(compile_plan(both, {}, {_OLD: old, _NEW: new}), whole)


def _gained(entry: Entry, prepared: Mapping[str, Prepared]) -> dict[str, tuple[str, ...]] | None:
    """The new files of each wrapper that has changed; None if one has changed in another way."""
    gained = {}
    for name, each in prepared.items():
        if (each.table and each.table.version) == entry.versions[name]:
            continue
        before, now = entry.origins.get(name), each.growth
        if not (before and now and before.reading == now.reading):
            return None
        known = set(before.files)
        is_appended = now.files[: len(known)] == before.files
        if not (known < set(now.files) and (is_appended or entry.option.order)):
            return None
        gained[name] = tuple(file for file in now.files if file not in known)
    return gained


def _tables(
    gained: Mapping[str, tuple[str, ...]], prepared: Mapping[str, Prepared]
) -> dict[str, Table]:
    growths = {name: prepared[name].growth for name in gained}
    tables = {name: each and each.rows_from(gained[name]) for name, each in growths.items()}
    return {name: table for name, table in tables.items() if table}


def _adds_up(entry: Entry, whole: Relation) -> bool:
    """A row's blank node is named by its place among all rows, which may have moved."""
    kinds = (kind for term in whole.terms.values() for kind in term.parts)
    if any(isinstance(kind, Resource) and kind.blank for kind in kinds):
        return False
    return not any(
        each.distinct
        or each.name not in _COMBINING
        or (
            each.name == "SUM"
            and any(
                not isinstance(kind, Resource) and tag_of(kind) in (DOUBLE, FLOAT)
                for kind in whole.term(each.variable).parts
            )
        )
        for each in entry.option.candidate.partials or ()
    )


def _reads(match: n.Match, wrappers: Mapping[str, object]) -> bool:
    return any(scan.wrapper in wrappers for scan in match.scans)


def _is_linear(plan: n.Plan, match: n.Match) -> bool:
    """Whether the plan over two parts of the match's rows gives its solutions for each in turn."""
    if isinstance(plan, n.Join):
        return any(_is_linear(each, match) for each in plan.operands)
    if isinstance(plan, n.Filter | n.Extend | n.Project | n.LeftJoin | n.Minus):
        return _is_linear(inputs(plan)[0], match)
    return plan is match


def _in_kinds(relation: Relation, whole: Relation) -> Relation | None:
    terms = {}
    for variable, wanted in whole.terms.items():
        term = relation.term(variable)
        if set(unify((*wanted.parts, *term.parts))) != set(wanted.parts):
            return None
        terms[variable] = replace(conform(term, wanted.parts), certain=wanted.certain)
    return replace(relation, terms=terms)
