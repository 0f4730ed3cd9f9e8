"""A mapping's logical tables, looked up in its database."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bolster.errors import InvalidInput, SourceError, Unsupported, did_you_mean
from bolster.interchange.mapping import Link, Source, Statement, references
from bolster.interchange.views import Field, Fields, column
from bolster.model.database_keys import has_password
from bolster.sources.databases.location import place_of
from bolster.vocabulary import DOUBLE, FLOAT

if TYPE_CHECKING:
    from bolster.sources.databases.connection import Connection
    from bolster.sources.databases.schema import Column, Relation

_NAME = r'(?:"\w+"|`\w+`|[A-Za-z_]\w*)'
_PLAIN_SELECT = re.compile(
    rf"(?is)SELECT\s+({_NAME}(?:\s*,\s*{_NAME})*)\s+FROM\s+({_NAME}(?:\.{_NAME})?)(?:\s+WHERE\s+(.+))?"
)
# After WHERE, any of these may make the rows depend on what is selected.
_CLAUSES = r"(?i)\b(group|having|order|limit|offset|fetch|union|except|intersect|qualify|sample)\b"
_NO_COLUMNS = (
    r"(?i)true|false|null|user|current_\w+|session_user|local(time|timestamp)|_?rowid_?|oid"
)


def unquoted(name: str) -> str:
    is_quoted = len(name) > 1 and name[0] == name[-1] and name[0] in '"`'
    return name[1:-1].replace(name[0] * 2, name[0]) if is_quoted else name


def written_location(database: str, root: Path) -> str:
    """As a wrapper names it: a file in the project from wrappers/, and any other in full."""
    if has_password(database):
        remedy = "Put it in an environment variable, and write '${NAME}' in single quotes."
        raise InvalidInput("--database holds a password, which the wrappers would keep", remedy)
    place = None if "${" in database else place_of(database, Path.cwd())
    if place is None or place.path is None:
        return database
    inside = place.path.is_relative_to(root)
    path = os.path.relpath(place.path, root / "wrappers") if inside else str(place.path)
    return f"{place.kind}:///{path}" if "://" in database else path


@dataclass(frozen=True)
class Table:
    name: str
    read: dict[str, str]
    columns: tuple[str, ...]
    own: Fields
    parent: Fields  # for a join, those of the parent's row


class Tables:
    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self._relations: dict[Source, Relation] = {}
        self.ignores_case = connection.dialect == "mysql"  # in the values that a join compares

    def _relation(self, source: Source) -> "Relation":
        if source not in self._relations:
            find = self._connection.describe if source.query else self._connection.table
            written = source.query or str(source.table)
            folds = source.table and self._connection.dialect == "postgres" and '"' not in written
            try:
                self._relations[source] = find(written.lower() if folds else written)
            except SourceError as error:
                raise InvalidInput(error.cause, error.remedy) from error
        return self._relations[source]

    def _column(self, source: Source, reference: str) -> "Column":
        """As in SQL, a name without quotes is folded to one case. A query's may also be exact."""
        columns, name = {c.name: c for c in self._relation(source).columns}, unquoted(reference)
        if self._connection.dialect != "postgres":
            options = [name, *(each for each in columns if each.lower() == name.lower())]
        elif name != reference:
            options = [name]
        else:
            options = [name] * bool(source.query) + [name.lower(), name.upper()]
        for option in (each for each in options if each in columns):
            return columns[option]
        remedy = did_you_mean(f'"{name}"', (f'"{each}"' for each in columns), "Check its name.")
        raise InvalidInput(f"{source.table or 'the query'} has no column {reference}", remedy)

    def _field(self, source: Source, renamed: dict[str, str], reference: str) -> Field:
        found = self._column(source, reference)
        datatype = DOUBLE if found.datatype == FLOAT else found.datatype  # as R2RML reads REAL
        return column(renamed.get(found.name, found.name), datatype)

    def table(self, source: Source, link: Link | None) -> Table:
        relation, own = self._relation(source), partial(self._field, source, {})
        names = tuple(each.name for each in relation.columns)
        tables = re.findall(r"(?i)\bFROM\s+\W?(\w+)", source.query or "")
        name = (relation.name or next(iter(tables), "query")).lower()
        read = {"database": self._connection.location}
        if link is None:
            rows = {"query": source.query} if source.query else {"table": relation.written}
            return Table(name, {**read, **rows}, names, own, own)
        wanted = dict.fromkeys(self._column(link.source, r).name for r in references(link.subject))
        free = (
            f"parent_{i}" for i in range(1, 10_000) if f"parent_{i}" not in map(str.lower, names)
        )
        renamed = dict(zip(wanted, free, strict=False))
        read["query"] = self._joint_query(source, link, renamed)
        parent = partial(self._field, link.source, renamed)
        return Table(name, read, (*names, *renamed.values()), own, parent)

    def _joint_query(self, source: Source, link: Link, renamed: dict[str, str]) -> str:
        quote, tests = self._connection.name, []
        for child, parent in link.conditions:
            if not (child.is_reference and parent.is_reference):
                cause = "a join of tables on a constant or template is not supported"
                raise Unsupported(cause, "Compute that value in the logical table's query.")
            left = self._column(source, child.references[0]).name
            right = self._column(link.source, parent.references[0]).name
            tests.append(f"child.{quote(left)} = parent.{quote(right)}")
        items = ["child.*", *(f"parent.{quote(old)} AS {new}" for old, new in renamed.items())]
        return (
            f"SELECT {', '.join(items)}\nFROM {self._relation(source).sql} AS child\n"
            f"JOIN {self._relation(link.source).sql} AS parent ON {' AND '.join(tests)}\n"
        )


def merge_selects(statements: Collection[Statement]) -> list[Statement]:
    """Queries that only choose other columns of the same rows become one logical table."""
    used: dict[Source, list[str]] = defaultdict(list)
    for each in statements:
        used[each.source] += references(each.subject, each.predicate, each.object, each.graph)
    groups: dict[tuple[str, str], dict[Source, list[str]]] = defaultdict(dict)
    for source, names in used.items():
        found = _PLAIN_SELECT.fullmatch(source.query or "")
        if found and not re.search(_CLAUSES, found[3] or ""):
            listed = re.findall(_NAME, found[1])
            plain = not any(re.fullmatch(_NO_COLUMNS, name) for name in listed)
            if plain and set(names) <= set(listed) and _are_distinct(listed):
                groups[found[2], found[3] or ""][source] = listed
    merged: dict[Source, Source] = {}
    for (table, where), members in groups.items():
        listed = list(dict.fromkeys(name for names in members.values() for name in names))
        query = f"SELECT {', '.join(listed)} FROM {table} WHERE {where}"
        if not where or _are_distinct(listed):
            merged |= dict.fromkeys(members, Source(query=query) if where else Source(table=table))
    return [replace(each, source=merged.get(each.source, each.source)) for each in statements]


def _are_distinct(names: list[str]) -> bool:
    return len({unquoted(name).lower() for name in names}) == len(names)
