"""The .bolster folder: its format, its locks, and the server that may own it."""

import json
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from bolster.errors import StateError
from bolster.sources.cache import write_atomically
from bolster.sources.files import STATE_FOLDER

if TYPE_CHECKING:
    from bolster.catalog.store import Catalog

FORMAT = 1
_RESERVE = 4 * 2**20  # bytes
_ABANDONED_AFTER = 24 * 3600  # seconds, for scratch files of a process that was killed


class OwnedByServer(Exception):
    """A server holds the catalogue, so that the operation must go through it."""


@dataclass(frozen=True)
class Address:
    url: str
    token: str


class State:
    def __init__(self, root: Path) -> None:
        self.path = root / STATE_FOLDER
        self._threads = threading.RLock()
        self._catalog: Catalog | None = None
        try:
            self._check_format()
        except OSError as error:
            remedy = "Make the project's folder writable."
            raise StateError(
                f"It cannot be written: {error.strerror}", remedy, file=str(self.path)
            ) from error

    def _check_format(self) -> None:
        marker = self.path / "format"
        if not marker.exists():
            self.path.mkdir(exist_ok=True)
            write_atomically(self.path / ".gitignore", "*\n")
            write_atomically(marker, f"{FORMAT}\n")
        found = marker.read_text(encoding="utf-8", errors="replace").strip()
        if found != str(FORMAT):
            raise StateError(
                f"It has state format {found[:20]!r}, and this Bolster reads format {FORMAT}",
                "A newer Bolster wrote it: upgrade.",
                file=str(self.path),
            )

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.path / f"{name}.lock", thread_local=False)

    @contextmanager
    def catalog(self) -> Iterator["Catalog"]:
        """The catalogue, for one operation. Only a server keeps it open between them."""
        with self._threads:
            if self._catalog is not None:
                yield self._catalog
                return
            self._check_format()
            with self._opened(unless_served=True) as catalog:
                yield catalog

    @contextmanager
    def _opened(self, unless_served: bool) -> Iterator["Catalog"]:
        from bolster.catalog.store import Catalog  # a client of the server never needs it

        with self._wait_for(self._lock("catalog"), unless_served):
            self._catalog = catalog = Catalog(self.path / "catalog")
            try:
                yield catalog
            finally:
                with self._threads:
                    catalog.close()
                    self._catalog = None

    @contextmanager
    def _wait_for(self, lock: FileLock, unless_served: bool) -> Iterator[None]:
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=0.2, poll_interval=0.005)
            if unless_served and not lock.is_locked and self.server():
                raise OwnedByServer
        try:
            yield
        finally:
            lock.release()

    def server(self) -> Address | None:
        """The running server. The lock tells, since a killed one leaves its address behind."""
        note = self.path / "server.json"
        if not note.exists():
            return None
        try:
            with self._lock("server").acquire(timeout=0):
                note.unlink(missing_ok=True)
                return None
        except Timeout:
            with suppress(FileNotFoundError):
                return Address(**json.loads(note.read_bytes()))
            return None

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Keeps the catalogue open for a server."""
        lock = self._lock("server")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            where = f" at {running.url}" if (running := self.server()) else ""
            raise StateError(
                f"This project is already being served{where}", "Use that server, or stop it."
            ) from None
        try:
            (self.path / "server.json").unlink(missing_ok=True)
            self._keep_reserve()
            with self._opened(unless_served=False):
                yield
        finally:
            (self.path / "server.json").unlink(missing_ok=True)
            lock.release()

    def _keep_reserve(self) -> None:
        """Opening the catalogue writes. On a full disk, this file makes way for that."""
        path, free = self.path / "reserve", shutil.disk_usage(self.path).free
        with suppress(OSError):
            if free < _RESERVE:
                path.unlink()
            elif free > 4 * _RESERVE and not path.exists():
                path.write_bytes(os.urandom(_RESERVE))  # zeros might take no room

    def announce(self, address: Address) -> None:
        self._write_secret("server.json", json.dumps({"url": address.url, "token": address.token}))

    def token(self) -> str:
        if given := os.environ.get("BOLSTER_TOKEN", "").strip():
            return given
        path = self.path / "token"
        if not path.exists() or not path.read_text(encoding="utf-8").strip():
            self._write_secret("token", secrets.token_urlsafe(32) + "\n")
        return path.read_text(encoding="utf-8").strip()

    def _write_secret(self, name: str, text: str) -> None:
        write_atomically(self.path / name, text, mode=0o600)

    def sweep(self) -> None:
        with suppress(OSError):
            for path in (self.path / "tmp").iterdir():
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                    shutil.rmtree(path, ignore_errors=True)
