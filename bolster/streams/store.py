"""Checkpoints and matches, in one SQLite file, so that one transaction holds both."""

import json
import sqlite3
import threading
import time
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bolster.errors import DiskFull, StateError

FORMAT = 1
_FILE = "rules/rules.sqlite"
_GRACE = 2.0  # seconds for which a file may be gone, as while an editor replaces it
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS store (id TEXT NOT NULL, settled INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS enrolled (key TEXT PRIMARY KEY, life TEXT, starts TEXT, gone_at REAL);
CREATE TABLE IF NOT EXISTS checkpoints (key TEXT PRIMARY KEY, sequence INTEGER, progress TEXT);
CREATE TABLE IF NOT EXISTS states (key TEXT, name TEXT, data BLOB, PRIMARY KEY (key, name));
CREATE TABLE IF NOT EXISTS parts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, rule TEXT, first INTEGER, last INTEGER,
    stored_at REAL, layout TEXT, data BLOB);
CREATE INDEX IF NOT EXISTS parts_by_match ON parts (rule, last);
INSERT INTO store SELECT lower(hex(randomblob(12))), 0 WHERE NOT EXISTS (SELECT * FROM store);
PRAGMA user_version = {FORMAT};
"""
Starts = Mapping[str, Sequence[Any]]  # for each stream, its log's identity and an offset


@dataclass(frozen=True, slots=True)
class Found:
    """Some matches, as an Arrow stream."""

    count: int
    layout: str  # what it takes to present them, even after their rule has changed
    data: Any


@dataclass(frozen=True, slots=True)
class Part:
    """Stored matches of one rule, which are numbered from 1. Each part becomes one event."""

    number: int
    rule: str
    first: int
    last: int
    layout: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Checkpoint:
    key: str
    sequence: int  # of the one that it replaces, or 0
    progress: str
    changed: Mapping[str, Any]  # the state's new tables, as Arrow streams
    names: Collection[str]  # of all of its tables
    found: Sequence[Found] = ()


def exists(state: Path) -> bool:
    return (state / _FILE).exists()


def snapshot(state: Path) -> bytes | None:
    """A consistent copy of the file, for a backup."""
    if not exists(state):
        return None
    with closing(sqlite3.connect(state / _FILE, timeout=60)) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM sqlite_schema").fetchall()
        return connection.serialize()


class Store:
    """Any thread and any process may use it."""

    def __init__(self, state: Path) -> None:
        self._path, self._lock = state / _FILE, threading.RLock()
        with self._explaining():
            self._path.parent.mkdir(exist_ok=True)
            self._db = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            if (found := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                cause = f"It has format {found}, and this Bolster reads format {FORMAT}"
                raise StateError(cause, "A newer Bolster wrote it: upgrade.", file=str(self._path))
            self._db.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 67108864;"
                + ("" if found else f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
            )
        self.id: str = self._rows("SELECT id FROM store")[0][0]

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise DiskFull(
                    "The disk is full, so that rules wait", "Free some space."
                ) from error
            raise DiskFull.behind(error) or StateError(
                f"The rules' checkpoints cannot be used: {error}",
                "Restore a backup, or delete the folder to start all rules afresh.",
                file=str(self._path.parent),
            ) from error

    @contextmanager
    def _transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        with self._explaining():
            self._db.execute(f"BEGIN {mode}")
            with self._db:
                yield self._db

    def _rows(self, statement: str, *values: object) -> list[Any]:
        with self._explaining():
            return self._db.execute(statement, values).fetchall()

    # Where jobs begin

    def enrol(self, jobs: Mapping[str, Starts]) -> None:
        """These are all the jobs that there are. Each keeps the starts that it has already."""
        with self._transaction() as db:
            self._drop_gone(db)
            known = {key: rest for key, *rest in db.execute("SELECT * FROM enrolled")}
            for key, starts in jobs.items():
                life, had, gone_at = known.get(key) or (uuid.uuid4().hex, "{}", 0)
                merged = json.dumps({**starts, **json.loads(had)}, sort_keys=True)
                if (merged, None) != (had, gone_at):
                    db.execute("REPLACE INTO enrolled VALUES (?, ?, ?, NULL)", (key, life, merged))
            for key in known.keys() - jobs.keys():
                mark = "UPDATE enrolled SET gone_at = ? WHERE key = ? AND gone_at IS NULL"
                db.execute(mark, (time.time(), key))

    def enrolled(self) -> dict[str, tuple[str, Starts]]:
        rows = self._rows("SELECT key, life, starts FROM enrolled")
        return {key: (life, json.loads(starts)) for key, life, starts in rows}

    def drop_gone(self, grace: float = _GRACE) -> None:
        if self._rows("SELECT 1 FROM enrolled WHERE gone_at IS NOT NULL LIMIT 1"):
            with self._transaction() as db:
                self._drop_gone(db, grace)

    def _drop_gone(self, db: sqlite3.Connection, grace: float = _GRACE) -> None:
        db.execute("DELETE FROM enrolled WHERE gone_at <= ?", (time.time() - grace,))
        for table in ("checkpoints", "states"):
            db.execute(f"DELETE FROM {table} WHERE key NOT IN (SELECT key FROM enrolled)")

    # Checkpoints

    def sequences(self) -> dict[str, int]:
        return dict(self._rows("SELECT key, sequence FROM checkpoints"))

    def load(self, key: str) -> tuple[int, str | None, dict[str, bytes]]:
        """The last checkpoint's sequence number, progress and state."""
        with self._transaction("DEFERRED") as db:
            row = db.execute("SELECT sequence, progress FROM checkpoints WHERE key = ?", (key,))
            sequence, progress = row.fetchone() or (0, None)
            state = db.execute("SELECT name, data FROM states WHERE key = ?", (key,))
            return sequence, progress, dict(state)

    def save(self, checkpoints: Sequence[Checkpoint]) -> set[str]:
        """Gives the keys of those that were refused, because another process came first."""
        refused = set()
        with self._transaction() as db:
            for each in checkpoints:
                last = self._rows("SELECT sequence FROM checkpoints WHERE key = ?", each.key)
                if (last[0][0] if last else 0) == each.sequence:
                    self._write(db, each)
                else:
                    refused.add(each.key)
        return refused

    def _write(self, db: sqlite3.Connection, checkpoint: Checkpoint) -> None:
        key, rule = checkpoint.key, checkpoint.key.partition("/")[2]
        row = (key, checkpoint.sequence + 1, checkpoint.progress)
        db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?)", row)
        db.execute(
            "DELETE FROM states WHERE key = ? AND name NOT IN (SELECT value FROM json_each(?))",
            (key, json.dumps(list(checkpoint.names))),
        )
        for name, data in checkpoint.changed.items():
            db.execute("REPLACE INTO states VALUES (?, ?, ?)", (key, name, memoryview(data)))
        last = self.last_match(rule)[0] if checkpoint.found else 0
        for each in checkpoint.found:
            part = (rule, last + 1, last := last + each.count, time.time(), each.layout)
            add = "INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?, ?)"
            db.execute(add, (*part, memoryview(each.data)))

    # Matches

    def last_match(self, rule: str) -> tuple[int, float | None]:
        """Its number, or 0, and when it was stored."""
        latest = "SELECT last, stored_at FROM parts WHERE rule = ? ORDER BY last DESC LIMIT 1"
        return next(iter(self._rows(latest, rule)), (0, None))

    def _parts(self, condition: str, *values: object) -> list[Part]:
        select = f"SELECT number, rule, first, last, layout, data FROM parts WHERE {condition}"
        return [Part(*row) for row in self._rows(select, *values)]

    def part(self, number: int) -> Part | None:
        return next(iter(self._parts("number = ?", number)), None)

    def part_after(self, rule: str, match: int) -> Part | None:
        found = self._parts("rule = ? AND last > ? ORDER BY last LIMIT 1", rule, match)
        return next(iter(found), None)

    def stored_since(self, rule: str, time: float) -> list[bytes]:
        select = "SELECT data FROM parts WHERE rule = ? AND stored_at >= ?"
        return [data for (data,) in self._rows(select, rule, time)]

    def heads_after(self, number: int, most: int) -> list[tuple[int, str, int, int]]:
        """Of the next parts, each one's number, rule, and first and last match."""
        select = "SELECT number, rule, first, last FROM parts WHERE number > ? ORDER BY 1 LIMIT ?"
        return self._rows(select, number, most)

    def backlog(self, awaited: Collection[int], published: int) -> dict[str, tuple[int, int, int]]:
        """For each rule: how many matches and parts are yet to go out, and the first such match."""
        rows = self._rows(
            "SELECT rule, sum(last - first + 1), count(*), min(first) FROM parts "
            "WHERE number > ? OR number IN (SELECT value FROM json_each(?)) GROUP BY rule",
            published,
            json.dumps(list(awaited)),
        )
        return {row[0]: row[1:] for row in rows}

    @property
    def settled(self) -> int:
        """The parts up to this one have become events for good."""
        return int(self._rows("SELECT settled FROM store")[0][0])

    def settle(self, number: int, unsent: Mapping[str, int], keep: int, most_parts: int) -> None:
        """Drops the old matches of each rule, but for those from its `unsent` one on."""
        with self._transaction() as db:
            db.execute("UPDATE store SET settled = ?1 WHERE settled < ?1", (number,))
            alive = self.enrolled()
            every = "SELECT rule, max(last), count(*) FROM parts GROUP BY rule"
            for rule, last, parts in db.execute(every).fetchall():
                through = last - keep if f"rule/{rule}" in alive else last
                if parts > most_parts:
                    nth = "SELECT last FROM parts WHERE rule = ? ORDER BY 1 DESC LIMIT 1 OFFSET ?"
                    through = max(through, self._rows(nth, rule, most_parts)[0][0])
                through = min(through, unsent.get(rule, last + 1) - 1)
                drop = "DELETE FROM parts WHERE rule = ? AND last <= ? AND number <= ?"
                db.execute(drop, (rule, through, number))
