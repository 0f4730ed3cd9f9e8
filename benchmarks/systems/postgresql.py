"""PostgreSQL, with memory enough for the data and settings for analytic queries."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import psutil
from filelock import FileLock

from benchmarks import cache
from benchmarks.model import Data, Table
from benchmarks.processes import output, program
from benchmarks.systems.server import Server
from benchmarks.systems.tables import columns, quoted

_TYPES = {"VARCHAR": "TEXT", "DOUBLE": "DOUBLE PRECISION"}
_PREWARM = """CREATE EXTENSION IF NOT EXISTS pg_prewarm;
    SELECT sum(pg_prewarm(oid)) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')"""


def _tool(name: str) -> str:
    return program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))


def _as_owner(folder: Path) -> dict:
    """It refuses to run as root."""
    return {"cwd": folder, "user": "postgres" if os.geteuid() == 0 else None}


def _settings() -> dict[str, object]:
    megabytes = psutil.virtual_memory().total // 2**20
    return {
        "shared_buffers": f"{megabytes // 6}MB",
        "effective_cache_size": f"{megabytes // 2}MB",
        "work_mem": f"{megabytes // 64}MB",
        "maintenance_work_mem": f"{megabytes // 16}MB",
        "max_parallel_workers_per_gather": os.cpu_count(),
        "random_page_cost": 1.1,
        "jit": "off",  # compiling Ontop's long expressions costs more than it saves
        "autovacuum": "off",
        "fsync": "off",
        "wal_level": "minimal",
        "max_wal_senders": 0,
    }


class PostgreSQL(Server):
    stop_signal = signal.SIGINT

    def __init__(self, folder: Path) -> None:
        self.password = (folder / "password").read_text()
        self.version = output(_tool("postgres"), "--version").split()[2]
        command = [_tool("postgres"), "-D", "cluster", "-h", "127.0.0.1", "-k", ""]
        command += [f"--{name}={value}" for name, value in _settings().items()]
        super().__init__(lambda port: [*command, "-p", port], **_as_owner(folder))

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}/postgres"

    @property
    def url(self) -> str:
        return f"postgresql://postgres:{self.password}@{self.address}"

    def is_ready(self) -> bool:
        command = [_tool("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run(command).returncode == 0

    def run(self, script: str) -> None:
        command = [_tool("psql"), f"postgresql://postgres@{self.address}", "-Xq"]
        environment = os.environ | {"PGPASSWORD": self.password}
        output(*command, "-v", "ON_ERROR_STOP=1", input=script, env=environment)

    def cancel_all(self) -> None:
        self.run(
            """SELECT pg_cancel_backend(pid) FROM pg_stat_activity
            WHERE state = 'active' AND pid <> pg_backend_pid()"""
        )


def _initialize(folder: Path) -> None:
    password = folder / "password"
    password.touch(0o600)
    password.write_text(secrets.token_hex(16))
    owner = _as_owner(folder)
    if owner["user"]:
        for path in (folder, password):
            shutil.chown(path, owner["user"])
    options = "-D cluster -U postgres --pwfile password -A scram-sha-256 -E UTF8 --locale C -N"
    output(_tool("initdb"), *options.split(), **owner)


@contextmanager
def empty() -> Iterator[PostgreSQL]:
    with tempfile.TemporaryDirectory() as name:
        _initialize(Path(name))
        with PostgreSQL(Path(name)) as server:
            yield server


@contextmanager
def loaded(data: Data) -> Iterator[tuple[PostgreSQL, dict[str, float]]]:
    """The server, with the data in its buffers; and the figures of its load."""

    def load(folder: Path) -> None:
        _initialize(folder)
        with PostgreSQL(folder) as server:
            for table in data.tables:
                _copy(server, table, folder / "rows.csv")
            keys = {table.name: table.key for table in data.tables}
            server.run("".join(line for table in data.tables for line in _links(table, keys)))
            server.run("VACUUM ANALYZE")

    name = f"postgresql-{data.name}-{cache.digest(data.tables)}"
    with FileLock(cache.root() / f"{name}.running"):
        folder, figures = cache.database(name, load)
        with PostgreSQL(folder) as server:
            server.run(_PREWARM)
            yield server, figures


def _copy(server: PostgreSQL, table: Table, file: Path) -> None:
    with duckdb.connect() as engine:
        declared = ", ".join(
            f"{quoted(name)} {_TYPES.get(kind, kind)}{' NOT NULL' * is_full}"
            for name, kind, is_full in columns(engine, table.rows)
        )
        engine.execute(f"COPY ({table.rows}) TO ? (HEADER false)", [str(file)])
    server.run(
        f"""BEGIN; CREATE TABLE {quoted(table.name)} ({declared});
        \\copy {quoted(table.name)} FROM '{file}' (FORMAT csv, FREEZE)
        ALTER TABLE {quoted(table.name)} ADD PRIMARY KEY ({quoted(*table.key)}); COMMIT;"""
    )
    file.unlink()


def _links(table: Table, keys: dict[str, tuple[str, ...]]) -> Iterator[str]:
    """The foreign keys, and an index for each that no other index starts with."""
    name = quoted(table.name)
    for parent, own in table.references.items():
        target = f"{quoted(parent)} ({quoted(*keys[parent])})"
        yield f"ALTER TABLE {name} ADD FOREIGN KEY ({quoted(*own)}) REFERENCES {target};"
    indexes = [table.key]
    wanted = [*table.references.values(), *((column,) for column in table.indexed)]
    for own in sorted(wanted, key=len, reverse=True):
        if not any(index[: len(own)] == own for index in indexes):
            indexes.append(own)
            yield f"CREATE INDEX ON {name} ({quoted(*own)});"
