"""`dedupe`: of the records with one key, in all of a source's files, only the last counts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bolster.model.facts import ROW_COLUMN, Table
from bolster.model.kinds import Lexical
from bolster.model.wrapper import Wrapper
from bolster.sources.expand import LABEL_LENGTH, file_label
from bolster.sources.files import FileVersion
from bolster.sql import text as sql
from bolster.sql.spelling import spell


def rivals_of(wrapper: Wrapper, versions: Iterable[Wrapper]) -> list[Wrapper]:
    """The other versions of its source whose records may replace its own."""
    return [
        each
        for each in versions
        if each.source == wrapper.source and each.file != wrapper.file
        if _sizes(each) == _sizes(wrapper) != ()
    ]


def _sizes(wrapper: Wrapper) -> tuple[int, ...]:
    """Versions may name the columns differently."""
    rule = wrapper.declaration.dedupe
    return (len(rule.by), len(rule.order_by)) if rule else ()


def keys_of(rival: Wrapper, wrapper: Wrapper) -> Wrapper:
    """Under the wrapper's name, so that what is staged for it goes when that does."""
    attributes = {each: rival.attributes[each] for each in rival.dedupe}
    return replace(rival, name=wrapper.name, attributes=attributes, keyed=(), stated=(), atoms=())


def last_records(tables: Sequence[tuple[Wrapper, Table]], files: Sequence[FileVersion]) -> str:
    """A query for the rows of the first table that are kept. An empty key repeats no other."""
    wrapper, table = tables[0]
    *columns, label = (table.columns[attribute] for attribute in wrapper.dedupe)
    count, as_text = _sizes(wrapper)[0], len(tables) > 1
    keys, order = [f"v{i}" for i in range(count)], []
    for i, column in enumerate(columns[count:], count):
        # JSON has its times, and often its numbers, as text.
        if as_text or isinstance(column.kind, Lexical):
            order += [f"TRY_CAST(v{i} AS TIMESTAMPTZ)", f"TRY_CAST(v{i} AS DOUBLE)"]
        order.append(f"v{i}")
    latest = ", ".join(f"{each} DESC NULLS LAST" for each in (*order, "place", "record"))
    labels = sql.strings(file_label(wrapper, file) for file in files)
    every = " UNION ALL ".join(_compared(*each, as_text) for each in tables)
    return f"""SELECT * EXCLUDE ({ROW_COLUMN}, record, place) FROM {table.sql} JOIN (
            SELECT DISTINCT record, place FROM ({every})
            JOIN (SELECT unnest({labels}) AS file, unnest(range({len(files)})) AS place)
            ON file = left(record, {LABEL_LENGTH})
            QUALIFY record = first_value(record)
                    OVER (PARTITION BY {", ".join(keys)} ORDER BY {latest})
                OR {sql.or_(*map(sql.is_null, keys))}
        ) ON record = {label.names[0]}
        ORDER BY place, {ROW_COLUMN}"""


def _compared(wrapper: Wrapper, table: Table, as_text: bool) -> str:
    """Each row's key, order and record. As text, they are alike in versions of other types."""
    *columns, label = (table.columns[attribute] for attribute in wrapper.dedupe)
    values = (
        spell(each.kind, each.names) if as_text or i < _sizes(wrapper)[0] else each.names[0]
        for i, each in enumerate(columns)
    )
    items = ", ".join(f"{value} AS v{i}" for i, value in enumerate(values))
    return f"SELECT {items}, {label.names[0]} AS record FROM {table.sql}"
