"""What both of Ontop's databases need to know of a table."""

import duckdb

from bolster.sql.text import identifier


def quoted(*names: str) -> str:
    return ", ".join(map(identifier, names))


def columns(engine: duckdb.DuckDBPyConnection, rows: str) -> list[tuple[str, str, bool]]:
    """Each column's name and type, and whether it has no null."""
    described = engine.execute(f"DESCRIBE {rows}").fetchall()
    (full,) = engine.execute(f"SELECT count(COLUMNS(*)) = count(*) FROM ({rows})").fetchall()
    return [(name, kind, each) for (name, kind, *_), each in zip(described, full, strict=True)]
