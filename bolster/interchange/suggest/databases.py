"""A database's tables as sources. What it declares is believed; the rest is found in its rows."""

from contextlib import suppress
from dataclasses import replace

import pyarrow.parquet as pq

from bolster.catalog.spelling import column_name
from bolster.errors import SourceError
from bolster.interchange.suggest.model import Column, Reference, Source, Version
from bolster.interchange.suggest.probes import Bench
from bolster.interchange.suggest.profile import outline
from bolster.model.names import snake, words
from bolster.model.release import Release
from bolster.sources.databases.connection import Connection
from bolster.sources.databases.drivers import connect
from bolster.sources.databases.location import place_of
from bolster.sources.databases.schema import Relation
from bolster.sources.parse import NESTED

MOST_ROWS = 200_000  # of a table that is copied to be profiled


def read_database(
    location: str, release: Release, bench: Bench
) -> tuple[list[Source], list[tuple[str, str]]]:
    """Also the tables that are passed over, each with the reason."""
    folder, skipped = bench.root / "wrappers", []
    sources: dict[tuple[str, str], tuple[Relation, Source]] = {}
    with connect(location, folder, bench.settings.engine.timeout) as connection:
        readers = _readers(connection, release, bench)
        relations = connection.tables()
        for done, relation in enumerate(relations):
            bench.progress("Reading the tables", done, len(relations))
            if reader := readers.get(relation.sql):
                skipped.append((relation.written, f"The wrapper {reader} reads it."))
            elif relation.is_view:
                skipped.append((relation.written, "It is a view, whose rows come from tables."))
            else:
                source = _source(relation, location)
                _copy(connection, relation, source, bench, f"table{done}")
                sources[relation.schema, relation.name] = relation, source
    for relation, source in sources.values():
        for key in relation.foreign_keys:
            if target := sources.get((key.schema, key.table)):
                source.references.append(Reference(key.columns, target[1], key.referenced))
    return [source for _, source in sources.values()], skipped


def _readers(connection: Connection, release: Release, bench: Bench) -> dict[str, str]:
    """The wrapper of each table that has one, under whatever spelling of the location."""
    found = {}
    for wrapper in release.wrappers.values():
        read = wrapper.declaration.read
        with suppress(SourceError):
            if (
                read.database
                and read.table
                and place_of(read.database, bench.root / "wrappers") == connection.place
            ):
                found[connection.table(read.table).sql] = wrapper.name
    return found


def _source(relation: Relation, location: str) -> Source:
    plain = [each for each in relation.columns if each.datatype != NESTED]
    columns = [
        Column(each.name, column_name((each.name,)), datatype=each.datatype) for each in plain
    ]
    version = Version({"database": location, "table": relation.written}, columns)
    version.problems += (
        f"{relation.written}: {each.name} ({each.type}) is left out. Convert it in read.query."
        for each in relation.columns
        if each not in plain
    )
    outline(source := Source(snake(words(relation.name)), [version]))
    fields = {each.label: each for each in source.fields}
    for column in plain:
        fields[column.name].datatype = column.datatype
    filled = {each.name for each in plain if not each.nullable}
    keys = [relation.primary_key] if fields.keys() >= set(relation.primary_key) else []
    keys += (each for each in relation.unique_keys if filled.issuperset(each))
    source.key = tuple(fields[name] for name in next(filter(None, keys), ()))
    source.declared = bool(source.key)
    return source


def _copy(
    connection: Connection, relation: Relation, source: Source, bench: Bench, name: str
) -> None:
    (version,) = source.versions
    size = f"SELECT 1 AS one FROM {relation.sql} AS t LIMIT 1 OFFSET {MOST_ROWS}"
    if connection.rows(size):
        source.doubts.append(
            f"It has over {MOST_ROWS:,} rows, so only its declared keys are known."
        )
    elif version.columns:
        plain = tuple(each for each in relation.columns if each.datatype != NESTED)
        rows = connection.read(replace(relation, columns=plain))
        version.copy = bench.scratch / name
        pq.write_table(rows.rename_columns([each.sql for each in source.fields]), version.copy)
