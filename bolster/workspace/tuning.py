"""The tuning loop, wired to a project."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from bolster.catalog import decisions
from bolster.engines.watch import abandoned
from bolster.errors import BolsterError, InvalidInput
from bolster.scheduler import Loop
from bolster.tuning.pace import Cancelled, Pace
from bolster.workspace.local import Workspace

if TYPE_CHECKING:
    from bolster.tuning.tuner import Tuner
    from bolster.tuning.views.store import Entry

log = logging.getLogger("bolster")
_SHOWN_DECISIONS = 100
_REST = 4  # times a cycle's length, at least, before the next


class Tuning:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._settings = workspace, workspace.settings.tuning
        self._loop = Loop("tuning", self._pass, self._settings.interval)
        self._lock = threading.Lock()
        self._waiting: set[int] = set()  # threads that asked for a cycle
        self._has_started = False
        self._observed = 0

    @cached_property
    def tuner(self) -> "Tuner":
        from bolster.tuning.tuner import Tuner

        here = self._workspace
        return Tuner(
            here.folder.root,
            here.state.path,
            self._settings,
            here.monitor,
            here.kept.store,
            self._record,
            here.sources.progress,
        )

    def loops(self) -> list[Loop]:
        return [self._loop]

    def _pass(self) -> float | None:
        if not self._has_started:  # a server that starts has better things to do
            self._has_started = True
            return None
        start = time.monotonic()
        abandoned.set(self._loop.stopping.is_set)  # for this thread's statements
        with suppress(Cancelled):
            self.tune_if_due()
        return max(self._settings.interval, _REST * (time.monotonic() - start))

    def tune_if_due(self) -> dict[str, Any] | None:
        """A cycle that gives way to queries; none if nothing has changed."""
        with self._alone():
            pace = Pace(self._is_busy, lambda: not self._waiting, self._loop.stopping)
            report = self.tuner.tune_if_due(self._workspace.current()[0], pace)
        for each in report["decisions"] if report else ():
            if each["action"] != "keep":
                log.info("Tuning: %s %s. %s", each["action"], each["name"], each["reason"])
        return report

    def _is_busy(self) -> bool:
        before, self._observed = self._observed, self._workspace.monitor.observed
        return not self._waiting and (
            bool(self._workspace.hooks.running) or before != self._observed
        )

    def tune(self, dry_run: bool = False) -> dict[str, Any]:
        if not (self._settings.enabled or dry_run):
            raise InvalidInput(
                "Tuning is off",
                "Set tuning.enabled = true in bolster.toml, and serve without --no-tuning.",
            )
        self._waiting.add(threading.get_ident())
        try:
            with self._alone():
                runtime, warning = self._workspace.current()
                return {**self.tuner.tune(runtime, dry_run), "warning": warning}
        finally:
            self._waiting.discard(threading.get_ident())

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._lock, FileLock(self._workspace.state.path / "tuning.lock"):
            yield

    def _record(self, made: Sequence[decisions.Decision]) -> None:
        with self._workspace.state.catalog() as catalog:
            decisions.record(catalog, made)

    def materializations(self) -> list[dict[str, Any]]:
        runtime = self._workspace.current()[0]

        def is_fresh(entry: "Entry") -> bool:
            with suppress(BolsterError):
                return self._workspace.kept.store.is_fresh(runtime, entry)
            return False

        return self.tuner.materializations(is_fresh)

    def overview(self) -> dict[str, Any]:
        report = self.tuner.overview(self._workspace.current()[0].release, self.materializations())
        with self._workspace.state.catalog() as catalog:
            return {**report, "decisions": decisions.latest(catalog, _SHOWN_DECISIONS)}

    def explained(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """Those that a query has just been planned to read."""
        return [m for m in self.tuner.materializations(lambda _: True) if m["name"] in names]

    def dependents(self, wrapper: str) -> list[str]:
        return [
            each.name for each in self._workspace.kept.store.entries() if wrapper in each.versions
        ]
