"""Cursors that serve one query after another, and so parse each statement only once."""

from collections.abc import Sequence
from contextlib import suppress

import duckdb

_MOST_STATEMENTS = 256
_LONGEST = 20_000  # characters
_MOST_USES = 20_000  # after which a cursor makes room for the statements of the day
_MOST_IDLE = 4


class Cursor:
    def __init__(self, raw: duckdb.DuckDBPyConnection) -> None:
        self.raw, self.uses = raw, 0
        self._names: dict[str, str | None] = {}

    def call(self, template: str, arguments: Sequence[str]) -> str | None:
        """A statement that runs the template, unless that cannot be prepared.

        The engine binds it again for each call, with the arguments as constants in their places.
        """
        has_room = len(self._names) < _MOST_STATEMENTS and len(template) <= _LONGEST
        if has_room and template not in self._names:
            self._names[template] = None
            with suppress(duckdb.Error):
                self.raw.execute(f"PREPARE {(name := f's{len(self._names)}')} AS {template}")
                self._names[template] = name
        if (known := self._names.get(template)) is None:
            return None
        return f"EXECUTE {known}({', '.join(arguments)})" if arguments else f"EXECUTE {known}"


class Cursors:
    """The one that was used last is used first, as it knows the most."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._idle: list[Cursor] = []

    def take(self) -> Cursor:
        try:
            return self._idle.pop()
        except IndexError:
            return Cursor(self._connection.cursor())

    def give_back(self, cursor: Cursor) -> None:
        cursor.uses += 1
        if cursor.uses < _MOST_USES and len(self._idle) < _MOST_IDLE:
            self._idle.append(cursor)
        else:
            cursor.raw.close()
