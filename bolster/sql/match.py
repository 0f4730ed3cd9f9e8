"""A union of scans. Many scans of one wrapper, as a variable predicate gives, become one pass."""

from collections.abc import Mapping
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.model.facts import Table
from bolster.model.views import Present
from bolster.sql import joins
from bolster.sql import text as sql
from bolster.sql.relation import Names, Relation
from bolster.sql.scans import scan
from bolster.sql.tables import table_for

_FEWEST_UNNESTED = 4  # fewer scans cost less than the lists do


def match(plan: n.Match, tables: Mapping[str, Table], names: Names) -> Relation:
    # Only scans that look for the same terms share a pass, so that it can skip the other rows.
    alike: dict[object, list[n.Scan]] = {}
    for each in (each for each in plan.scans if each.wrapper in tables):
        tests = frozenset(c for c in each.conditions if not isinstance(c, Present))
        alike.setdefault((each.wrapper, each.part, tests), []).append(each)
    branches: list[Relation] = []
    for group in alike.values():
        table = tables[group[0].wrapper]
        if len(group) < _FEWEST_UNNESTED:
            branches += (scan(each, table_for([each], table)) for each in group)
        else:
            table = table_for(group, table)
            branches.append(_unnested([scan(each, table) for each in group], names))
    return joins.union(branches, names, distinct=not plan.unique)


def _unnested(scans: list[Relation], names: Names) -> Relation:
    """Each row of the table once for each of the scans whose conditions it meets."""

    def spread(values: tuple[str, ...]) -> str:
        return values[0] if len(set(values)) == 1 else f"unnest([{', '.join(values)}])"

    branches = joins.aligned(scans)
    terms = joins.new_columns(branches, names)
    common = tuple(test for test in scans[0].where if all(test in each.where for each in scans))
    tests = tuple(sql.and_(*(test for test in each.where if test not in common)) for each in scans)
    values = zip(*(joins.all_columns(each.terms) for each in branches), strict=True)
    items = map("{} AS {}".format, map(spread, values), joins.all_columns(terms))
    kept = names.new()
    # Always a list, so that there is a row for each scan even if all else is the same.
    rows = replace(scans[0], where=common).select(
        [*items, f"unnest([{', '.join(tests)}]) AS {kept}"]
    )
    return Relation(f"({rows})", terms).filtered(kept)
