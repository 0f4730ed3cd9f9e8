"""Cursors that serve one query after another, and so parse each statement only once.

One that reads no file is also planned only once.
"""

from collections.abc import Sequence
from contextlib import suppress

import duckdb

from bolster.model.parameters import HOLE, Pattern
from bolster.sql import text as sql

_MOST_STATEMENTS = 256
_LONGEST = 20_000  # characters
_MOST_USES = 20_000  # after which a cursor makes room for the statements of the day
_MOST_IDLE = 4
_IN_USE = "SELECT sum(memory_usage_bytes) FROM duckdb_memory() WHERE tag <> 'OBJECT_CACHE'"

Types = tuple[str | None, ...]


class Cursor:
    def __init__(self, raw: duckdb.DuckDBPyConnection, era: int) -> None:
        self.raw, self.era, self.uses = raw, era, 0
        self.has_grown = False  # by a statement, since it was last given back
        self._names: dict[tuple[str, Types], str | None] = {}

    def call(self, template: str, arguments: Sequence[str]) -> str | None:
        """A statement that runs the template, unless that is better not prepared.

        A plan is kept only if its parameters' types are known. Each is its argument's own, so that
        no value is rounded. Where a file is read, the engine plans with the arguments as constants.
        """
        types: Types = (None,) * len(arguments)
        if "read_parquet(" not in template:
            if any(isinstance(each, Pattern) for each in arguments):
                return None
            types = tuple(map(sql.type_of, arguments))
        has_room = len(self._names) < _MOST_STATEMENTS and len(template) <= _LONGEST
        if has_room and (template, types) not in self._names:
            self._names[template, types] = self._prepared(_with_parameters(template, types))
            self.has_grown = True
        if (name := self._names.get((template, types))) is None:
            return None
        return f"EXECUTE {name}({', '.join(arguments)})" if arguments else f"EXECUTE {name}"

    def _prepared(self, statement: str) -> str | None:
        with suppress(duckdb.Error):
            self.raw.execute(f"PREPARE {(name := f's{len(self._names)}')} AS {statement}")
            return name
        return None


def _with_parameters(template: str, types: Types) -> str:
    """One for each hole: the engine keeps no plan in which a parameter stands twice."""
    first, *rest = template.split(HOLE)
    marks = (sql.cast(f"${i}", each) if each else f"${i}" for i, each in enumerate(types, 1))
    return first + "".join(map(str.__add__, marks, rest))


class Cursors:
    """The one that was used last is used first, as it knows the most.

    A kept plan also keeps the hash tables and sort buffers of its last run. So a cursor goes when a
    new plan leaves the engine with over `most_bytes` in use, before others run out of memory.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, most_bytes: int) -> None:
        self._connection, self._most_bytes = connection, most_bytes
        self._idle: list[Cursor] = []
        self._era = 0

    def take(self) -> Cursor:
        try:
            return self._idle.pop()
        except IndexError:
            return Cursor(self._connection.cursor(), self._era)

    def give_back(self, cursor: Cursor) -> None:
        cursor.uses += 1
        has_grown, cursor.has_grown = cursor.has_grown, False
        is_spent = cursor.uses >= _MOST_USES or (has_grown and not self._has_room(cursor))
        if not is_spent and cursor.era == self._era and len(self._idle) < _MOST_IDLE:
            self._idle.append(cursor)
        else:
            cursor.raw.close()

    def _has_room(self, cursor: Cursor) -> bool:
        with suppress(duckdb.Error):
            ((used,),) = cursor.raw.execute(_IN_USE).fetchall()
            return bool(used <= self._most_bytes)
        return False

    def discard(self) -> None:
        """All of them, with their statements. Those in use go when they are given back."""
        self._era, self._idle = self._era + 1, []
