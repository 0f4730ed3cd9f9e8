"""Which release is in use, as the folder is edited and other processes make releases."""

import logging
import threading
import time
from collections.abc import Callable
from contextvars import Context, ContextVar
from typing import TYPE_CHECKING

from bolster.errors import BolsterError, DiskFull, StateError, printable
from bolster.model.proofs import Proof
from bolster.model.release import Release
from bolster.runtime import Runtime
from bolster.sources.cache import Cache
from bolster.sources.files import Stamp, current_stamp
from bolster.sources.prepared import Progress
from bolster.sources.prove import Proofs
from bolster.workspace.folder import Folder
from bolster.workspace.memo import Memo
from bolster.workspace.state import State

if TYPE_CHECKING:
    from bolster.catalog.store import Catalog

log = logging.getLogger("bolster")
_RETRY = 1.0  # seconds between readers' tries at a release for which there was no room
# Set where the last release will do if there is no room for the next. A change must fail instead.
only_reading = ContextVar("only_reading", default=False)


class Follower:
    def __init__(
        self,
        folder: Folder,
        state: State,
        progress: Progress,
        next_release: Callable[[dict[str, str], Release | None, "Catalog"], Release],
        runtime_of: Callable[[Release, Proofs], Runtime],
    ) -> None:
        self._folder, self._state = folder, state
        self._next_release, self._runtime_of = next_release, runtime_of
        self._memo = Memo(state.path)
        self._memo_key: object = None  # of the files and the catalogue when this process began
        self._proofs = Proofs(self._record, progress, Cache(state.path / "staged"))
        self.lock = threading.RLock()
        self._files: dict[str, tuple[Stamp, str]] = {}  # the text of each declaring file
        self._version: object = None  # of the folder, when it was last applied
        self._runtime: Runtime | None = None
        self._rejected: BolsterError | None = None
        self._retry_at: float | None = None

    def current(self) -> tuple[Runtime, str | None]:
        with self.lock:
            if self._runtime is None:
                self._folder.stamps()  # which finishes the change of a process that was killed
            if self._retry_at and (time.monotonic() > self._retry_at or not only_reading.get()):
                self._version = None
            if (version := self._folder.version()) != self._version:
                if self._runtime is None:
                    self._begin(version)
                else:
                    self._apply_edits()
                self._version = version
            if self._runtime is None:
                assert self._rejected is not None
                raise self._rejected.with_traceback(None)
            warning = f"{self._rejected} Release {self._runtime.release.number} is still in use."
            return self._runtime, warning if self._rejected else None

    def look_again(self) -> None:
        """The next `current` opens the catalogue, even if the folder is as it was."""
        self._version = None

    @property
    def release(self) -> Release | None:
        return self._runtime.release if self._runtime else None

    def _begin(self, version: object) -> None:
        """If nothing has changed since the last process began, the catalogue stays closed."""

        def key() -> object:  # the store writes that file when it is made, and never again
            return version, current_stamp(self._state.path / "catalog" / "IDENTITY")

        self._state.sweep()
        release, proofs = (self._memo.recall(name, key()) for name in ("release", "proofs"))
        if release and proofs is not None:
            self._proofs.learn(proofs)
            self._memo_key, self._runtime = key(), self._runtime_of(release, self._proofs)
            return
        self._apply_edits()
        if not self._rejected and self._folder.version() == version:
            self._memo_key = key()
            self._memo.keep("release", self._memo_key, self.release)
            self._keep_proofs()

    def _apply_edits(self) -> None:
        with self._state.catalog() as catalog:
            stamps = self._folder.stamps()  # now that no other process is making a release
            release = catalog.latest(self.release)
            if self._runtime is None:
                self._proofs.learn(catalog.proofs())
            try:
                # In a context of its own, so that it goes on if the client who set it off leaves.
                release = Context().run(
                    self._next_release, self.documents(stamps), release, catalog
                )
                self._rejected = self._retry_at = None
            except (BolsterError, OSError) as failure:
                error = DiskFull.behind(failure) or failure
                is_full = isinstance(error, DiskFull)
                if isinstance(error, StateError | OSError):
                    raise
                if is_full and not only_reading.get():
                    raise error from None
                if str(error) != str(self._rejected):
                    log.info("The edit was not applied. %s", printable(str(error)))
                self._rejected = error
                self._retry_at = time.monotonic() + _RETRY if is_full else None
        if release and release is not self.release:
            self._runtime = self._runtime_of(release, self._proofs)

    def documents(self, stamps: dict[str, Stamp]) -> dict[str, str]:
        known = {path: file for path, file in self._files.items() if file[0] == stamps.get(path)}
        self._files = {
            p: known.get(p) or (stamp, self._folder.read(p)) for p, stamp in stamps.items()
        }
        return {path: text for path, (_, text) in self._files.items()}

    def _record(self, proofs: list[Proof]) -> None:
        with DiskFull.ignored(), self._state.catalog() as catalog:
            catalog.record(proofs)
        self._keep_proofs()

    def _keep_proofs(self) -> None:
        if self._memo_key:
            self._memo.keep("proofs", self._memo_key, list(self._proofs.known.values()))
