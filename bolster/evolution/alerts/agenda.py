"""When each source is to be checked next."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

QUIET = 0.25  # seconds without a write, after which a file counts as complete
_PATIENCE = 0.6  # seconds after which files that never go quiet are checked anyway


@dataclass
class _Entry:
    is_local: bool
    due: float  # by the schedule
    first_touch: float = math.inf  # since its last check began
    last_write: float = -math.inf
    not_before: float = 0
    is_taken: bool = False

    @property
    def urgent_at(self) -> float:
        if self.first_touch == math.inf:
            return math.inf
        return max(min(self.last_write + QUIET, self.first_touch + _PATIENCE), self.not_before)


class Agenda:
    """Local and remote sources are taken by different workers, so that neither delays the other."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()

    def plan(self, sources: dict[str, bool], remote_delay: float) -> None:
        """`sources` are all that there are, each with whether it is local."""
        now = time.monotonic()
        with self._lock:
            known = self._entries
            self._entries = {
                name: known.get(name) or _Entry(is_local, now + (0 if is_local else remote_delay))
                for name, is_local in sources.items()
            }
            for name, is_local in sources.items():
                self._entries[name].is_local = is_local
        self._wake()

    def touch(self, sources: Iterable[str], is_write: bool = True) -> None:
        """They are checked soon: once their files have not been written for a moment."""
        now = time.monotonic()
        with self._lock:
            entries = [self._entries[name] for name in sources if name in self._entries]
            for entry in entries:
                entry.first_touch = min(entry.first_touch, now)
                entry.last_write = now if is_write else entry.last_write
        if entries:
            self._wake()

    def take(self, is_local: bool, routine: bool) -> str | float:
        """A source to check, or else the seconds until there is one. Touched ones come first."""
        now = time.monotonic()
        with self._lock:
            free = {
                name: entry
                for name, entry in self._entries.items()
                if entry.is_local == is_local and not entry.is_taken
            }
            urgent = min(((e.urgent_at, name) for name, e in free.items()), default=(math.inf, ""))
            resting = ((e.due, n) for n, e in free.items() if routine and e.urgent_at == math.inf)
            at, name = urgent if urgent[0] <= now else min([urgent, *resting])
            if at > now:
                return at - now
            free[name].is_taken, free[name].first_touch = True, math.inf
            return name

    def was_written_during(self, source: str, start: float) -> bool:
        """Or too shortly before the check that began at `start`."""
        with self._lock:
            return source in self._entries and self._entries[source].last_write + QUIET > start

    def done(self, source: str, again_in: float, rest: float) -> None:
        """However often it is touched, it is left alone for `rest` seconds."""
        now = time.monotonic()
        with self._lock:
            if entry := self._entries.get(source):
                entry.is_taken, entry.due, entry.not_before = False, now + again_in, now + rest
        if entry and entry.first_touch < math.inf:
            self._wake()
