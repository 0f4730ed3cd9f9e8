"""Opening a database of any kind."""

from pathlib import Path
from typing import TYPE_CHECKING

from bolster.errors import SourceError
from bolster.sources.databases.location import place_of

if TYPE_CHECKING:
    from bolster.sources.databases.connection import Connection


def connect(location: str, folder: Path, timeout: float | None = None) -> "Connection":
    """A read-only snapshot, to use in a `with`. A file's path is relative to `folder`.

    `location` has its variables unexpanded, and is shown in messages. `timeout` is in seconds, for
    each statement.
    """
    from bolster.sources.databases import duckdb_files, mysql, postgresql, sqlite

    place = place_of(location, folder)
    if place.path is None:
        server = postgresql.PostgreSQL if place.kind == "postgresql" else mysql.MySQL
        return server(location, place, timeout)
    if not place.path.is_file():
        raise SourceError(f"there is no file {location}", "Restore it, or correct read.database.")
    # Both kinds go by the suffix .db. Opening the file to look would drop the locks that other
    # connections of this process hold on it.
    kinds = [sqlite.SQLite, duckdb_files.DuckDB]
    first, second = kinds if place.kind == "sqlite" else reversed(kinds)
    try:
        return first(location, place, timeout)
    except SourceError as error:
        if not any(words in error.cause for words in ("not a database", "not a valid DuckDB")):
            raise
    return second(location, place, timeout)
