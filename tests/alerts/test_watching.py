"""Being told of changes to files."""

import errno
import sqlite3
import threading
from contextlib import closing

from watchfiles import _rust_notify

from bolster.evolution.alerts.watching import Watcher
from tests.alerts.common import eventually


def watching(root, *names):
    watcher = Watcher(root)
    watcher.watch({"source": frozenset(f"{root}/{name}" for name in names)})
    return lambda: watcher.changed(threading.Event(), 0.2)


def test_files_are_polled_when_the_system_has_no_watches_left(tmp_path, monkeypatch):
    real = _rust_notify.RustNotify

    def exhausted(folders, debug, polling, *rest):
        if not polling:
            raise OSError(errno.ENOSPC, "OS file watch limit reached")
        return real(folders, debug, polling, *rest)

    monkeypatch.setattr(_rust_notify, "RustNotify", exhausted)
    changed = watching(tmp_path, "*.csv")
    (tmp_path / "new.csv").write_text("id\n")
    assert eventually(changed) == {"source"}


def test_reading_a_database_is_no_change_and_writing_to_its_log_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "d.db")) as first:
        first.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a)")
    changed = watching(tmp_path, "d.db", "d.db-wal")
    with closing(sqlite3.connect(tmp_path / "d.db")) as database:
        database.execute("SELECT * FROM t")
        assert changed() == set()
        database.executescript("INSERT INTO t VALUES (1)")
        assert eventually(changed) == {"source"}
