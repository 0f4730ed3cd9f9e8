"""Reading a source's values into one table of the engine, and typing them."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from bolster.errors import SourceError
from bolster.interchange.suggest.datatypes import type_field
from bolster.interchange.suggest.model import Source, Version
from bolster.interchange.suggest.probes import Bench, probe
from bolster.interchange.suggest.values import Values
from bolster.interchange.suggest.versions import fields_of, merge_renamed
from bolster.model.kinds import tag_of
from bolster.sources.parquet_files import read_parquet
from bolster.sources.parse import is_blank
from bolster.sql import text as sql
from bolster.sql.spelling import spell

_TYPED_FORMATS = ("json", "jsonl", "parquet")


def outline(source: Source) -> None:
    """Gives it its fields, and a child for each of its arrays."""
    source.fields = fields_of(source, source.array)
    arrays = {
        n: a for v in source.versions for n, a in v.arrays.items() if a.within == source.array
    }
    for name, array in arrays.items():
        versions = [each for each in source.versions if name in each.arrays]
        source.children.append(child := Source(array.title, versions, array=name))
        outline(child)


class Profiler:
    def __init__(self, bench: Bench, values: Values) -> None:
        self._bench, self._values, self._numbers = bench, values, count()

    def profile(self, source: Source) -> None:
        session, source.table = self._values.session, f"source{next(self._numbers)}"
        columns = ["spare", *(each.sql for each in source.fields)]  # a table needs one
        typed = ", ".join(f"{each} VARCHAR" for each in columns)
        session.rows(f"CREATE TEMP TABLE {source.table} ({typed})")
        for version in source.versions:
            rows = (
                self._insert_copy(source, version.copy)
                if version.copy
                else self._insert(source, version)
            )
            source.rows += rows
            version.rows = version.rows if source.array else rows
        if source.array:  # an empty array keeps its row
            empty = sql.and_(*(sql.is_null(each.sql) for each in source.fields))
            source.rows -= session.row(f"DELETE FROM {source.table} WHERE {empty}")[0]
        merge_renamed(source, self._values)
        for done, field in enumerate(source.fields):
            self._bench.progress(f"Profiling {source.name}", done, len(source.fields))
            type_field(source, field, self._values)
        # SQLite lets a primary key be null, and to Bolster blank text is.
        if source.key and not self._values.is_unique(source, source.key):
            source.key, source.declared = (), False

    def _insert_copy(self, source: Source, copy: Path) -> int:
        texts = {each.sql: sql.cast(each.sql, "VARCHAR") for each in source.fields}
        items = (
            f"{sql.when(sql.not_(is_blank(text)), text)} AS {name}" for name, text in texts.items()
        )
        return self._add(source, list(items), read_parquet([str(copy)]))

    def _add(self, source: Source, items: list[str], relation: str) -> int:
        rows = f"SELECT {', '.join(['NULL AS spare', *items])} FROM {relation}"
        return int(self._values.session.row(f"INSERT INTO {source.table} BY NAME {rows}")[0])

    def _insert(self, source: Source, version: Version) -> int:
        fields = [each for each in source.fields if version in each.columns]
        is_typed = probe(version.read).format in _TYPED_FORMATS
        wrapper = probe(
            version.read,
            [each.columns[version].expression for each in fields],
            name=source.name if source.name.isidentifier() else "data",
            as_text=not is_typed,
            optional=version.optional,
            unnest=_entries(version, source.array),
        )
        prepared = self._bench.sources.try_out(wrapper, {wrapper: tuple(version.files)})
        for problem in prepared.problems:
            if problem.category in ("unfit", "unreadable"):
                raise SourceError(problem.cause, problem.remedy)
            version.problems.append(f"{problem.cause}. {problem.remedy}")
        if prepared.table is None:
            return 0
        items = []
        columns = {each.name: column for each, column in prepared.table.columns.items()}
        for field, name in zip(fields, wrapper.declaration.attributes, strict=True):
            column = columns[name]
            items.append(f"{spell(column.kind, column.names)} AS {field.sql}")
            if (
                is_typed
                and field.columns[version].plain
                and self._values.any(prepared.table.sql, sql.not_null(column.names[0]))
            ):
                field.columns[version] = replace(
                    field.columns[version], datatype=tag_of(column.kind)
                )
        return self._add(source, items, prepared.table.sql)


def _entries(version: Version, name: str | None) -> dict[str, str]:
    """The entry of `unnest`, after those that it lies within."""
    if name is None:
        return {}
    array = version.arrays[name]
    return {**_entries(version, array.within), name: array.expression}
