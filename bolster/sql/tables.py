"""The least SQL that gives a scan its rows. The engine takes long to plan what it later drops."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from bolster.algebra import nodes as n
from bolster.algebra.traverse import scans
from bolster.model.facts import Selection, Table

_LONGEST_REPEATED = 4000  # characters of a table's SQL, over all of its scans


def worth_naming(plan: n.Plan, tables: Mapping[str, Table]) -> list[str]:
    """The tables to write once at the top, as the statement would else grow with each scan."""
    uses = Counter(s.wrapper for s in scans(plan) if s.wrapper in tables and not s.part)
    repeated = {name: (count - 1) * len(tables[name].sql) for name, count in uses.items()}
    return [name for name, length in repeated.items() if length > _LONGEST_REPEATED]


def table_for(alike: list[n.Scan], table: Table) -> Table:
    """For scans of the same rows: the files themselves, if they hold all that is read as it is."""
    table = replace(table, ascii=frozenset().union(*(scan.ascii for scan in alike)))
    if alike[0].part:
        return replace(table, sql=alike[0].part)
    if not isinstance(table.sql, Selection) or any(scan.reads_row() for scan in alike):
        return table
    read = {each: table.columns[each] for scan in alike for each in scan.attributes()}
    names, files = sorted(x for column in read.values() for x in column.names), table.sql.files
    if not (names and all(each.columns.keys() >= set(names) for each in files)):
        return table
    if len(files) > 1:
        items = (", ".join(f"{each.columns[x]} AS {x}" for x in names) for each in files)
        selects = (f"SELECT {own} FROM {each.sql}" for own, each in zip(items, files, strict=True))
        return replace(table, sql=f"({' UNION ALL '.join(selects)})")
    own = {
        a: replace(c, names=tuple(files[0].columns[x] for x in c.names)) for a, c in read.items()
    }
    return replace(table, sql=files[0].sql, columns=own)
