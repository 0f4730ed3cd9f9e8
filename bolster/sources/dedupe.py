"""`dedupe`: of the records with one key, in all of a wrapper's files, only the last counts."""

from bolster.model.facts import ROW_COLUMN, Table
from bolster.model.kinds import Lexical
from bolster.model.wrapper import Wrapper
from bolster.sources.expand import LABEL_LENGTH, file_label
from bolster.sources.files import FileVersion
from bolster.sql import text as sql


def last_records(wrapper: Wrapper, table: Table, files: list[FileVersion]) -> str:
    """A query for the rows that are kept. A record with an empty key repeats no other."""
    assert wrapper.declaration.dedupe
    *columns, label = (table.columns[attribute] for attribute in wrapper.dedupe)
    count, record = len(wrapper.declaration.dedupe.by), label.names[0]
    keys = [name for column in columns[:count] for name in column.names]
    order = []
    for column in columns[count:]:
        value = column.names[0]
        if isinstance(column.kind, Lexical):  # JSON has its times, and often its numbers, as text
            order += [f"TRY_CAST({value} AS TIMESTAMPTZ)", f"TRY_CAST({value} AS DOUBLE)"]
        order.append(value)
    latest = ", ".join(f"{each} DESC NULLS LAST" for each in (*order, "place", record))
    labels = sql.strings(file_label(wrapper, file) for file in files)
    return f"""SELECT * EXCLUDE ({ROW_COLUMN}, file, place) FROM {table.sql}
        JOIN (SELECT unnest({labels}) AS file, unnest(range({len(files)})) AS place)
        ON file = left({record}, {LABEL_LENGTH})
        QUALIFY {record} = first_value({record})
                OVER (PARTITION BY {", ".join(keys)} ORDER BY {latest})
            OR {sql.or_(*map(sql.is_null, keys))}
        ORDER BY place, {ROW_COLUMN}"""
