"""The keys of `read` for a database."""

from bolster.model.keys import Keys


class DatabaseKeys(Keys):
    database: str | None = None
    table: str | None = None
    query: str | None = None
