"""Downloads on disk, named by their content, so that the same bytes are the same FileVersion.

A source's folder has the files, a manifest of each wrapper's last fetch, and a lease for each
fetch whose files may still be in use. A file goes when no manifest or lease names it.
"""

import filecmp
import hashlib
import json
import shutil
import uuid
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from bolster.sources.cache import digest, write_atomically
from bolster.sources.files import FileVersion, Stamp, current_stamp, stamp_of


@dataclass(frozen=True)
class Download:
    path: str  # in its lease's folder while it is a draft
    name: str
    base_name: str
    identity: str  # equal bytes of another object or page are another file
    validators: dict[str, str] = field(default_factory=dict)  # tell whether it has changed
    stamp: Stamp | None = None  # None for a draft

    @property
    def file(self) -> FileVersion:
        assert self.stamp is not None
        return FileVersion(self.path, self.name, self.base_name, self.stamp)

    def is_intact(self) -> bool:
        return current_stamp(self.path) == self.stamp


@dataclass(frozen=True)
class Manifest:
    request: str
    time: float  # when the fetch began
    downloads: tuple[Download, ...]


class Lease:
    """A locked folder for drafts, with a list of files to keep. It ends with its last reference."""

    def __init__(self, parent: Path) -> None:
        self._folder = parent / f"{uuid.uuid4().hex}.lease"
        self._folder.mkdir()
        lock = FileLock(self._folder / "lock", thread_local=False)
        lock.acquire()
        self.end: Callable[[], object] = weakref.finalize(self, _end, lock, self._folder)

    def draft(self) -> Path:
        return self._folder / uuid.uuid4().hex

    def keep(self, downloads: Iterable[Download]) -> None:
        (self._folder / "files").write_text("\n".join(_names(downloads)))


def _end(lock: BaseFileLock, folder: Path) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


class Held(tuple[FileVersion, ...]):
    """Files that no thread or process removes while this tuple is alive."""

    lease: Lease

    @classmethod
    def under(cls, lease: Lease, files: Iterable[FileVersion]) -> "Held":
        held = cls(files)
        held.lease = lease
        return held

    def holding(self, derived: Iterable[FileVersion]) -> "Held":
        return self.under(self.lease, derived)


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _locked(self) -> BaseFileLock:
        return FileLock(self._folder / "lock", poll_interval=0.005)

    def begin(self, wrapper: str) -> tuple[Lease, Manifest | None]:
        """The wrapper's last fetch, whose files the lease keeps."""
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)  # pages may quote a token
        (self._folder / "files").mkdir(parents=True, exist_ok=True)
        with self._locked():
            lease, manifest = Lease(self._folder), _read(self._folder / manifest_name(wrapper))
            lease.keep(manifest.downloads if manifest else ())
        return lease, manifest

    def commit(self, wrapper: str, lease: Lease, fetched: Manifest) -> Manifest:
        """Moves the drafts into place, and removes the files that nobody needs any more."""
        targets = [self._target(each) for each in fetched.downloads]
        with self._locked():
            downloads = tuple(map(_placed, fetched.downloads, targets))
            manifest = Manifest(fetched.request, fetched.time, downloads)
            lease.keep(downloads)
            write_atomically(self._folder / manifest_name(wrapper), json.dumps(asdict(manifest)))
            self._sweep()
        return manifest

    def _target(self, download: Download) -> Path:
        if download.stamp:
            return Path(download.path)
        return self._folder / "files" / digest(download.identity, content_digest(download.path))

    def discard(self, wrapper: str) -> None:
        with self._locked():
            (self._folder / manifest_name(wrapper)).unlink(missing_ok=True)
            self._sweep()

    def _sweep(self) -> None:
        kept: set[str] = set()
        for manifest in filter(None, map(_read, self._folder.glob("*.json"))):
            kept.update(_names(manifest.downloads))
        for folder in self._folder.glob("*.lease"):
            try:
                with FileLock(folder / "lock", timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)  # its process is gone
            except Timeout:
                with suppress(FileNotFoundError):
                    kept.update((folder / "files").read_text().split())
            except FileNotFoundError:  # it has just ended
                continue
        for path in (self._folder / "files").iterdir():
            if path.name not in kept:
                path.unlink(missing_ok=True)


def manifest_name(wrapper: str) -> str:
    return f"{digest(wrapper)}.json"


def content_digest(path: str | Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _placed(download: Download, target: Path) -> Download:
    if download.stamp:
        return download
    if target.exists() and filecmp.cmp(download.path, target, shallow=False):
        Path(download.path).unlink()
    else:
        Path(download.path).replace(target)
    return replace(download, path=str(target), stamp=stamp_of(target.stat()))


def _download(found: dict[str, Any]) -> Download:
    return replace(Download(**found), stamp=tuple(found["stamp"]))


def _names(downloads: Iterable[Download]) -> list[str]:
    return [Path(each.path).name for each in downloads]


def _read(path: Path) -> Manifest | None:
    try:
        found = json.loads(path.read_text(encoding="utf-8"))
        return Manifest(**{**found, "downloads": tuple(map(_download, found["downloads"]))})
    except (OSError, ValueError, TypeError, KeyError):
        return None
