"""Stopping a query at its timeout, at Ctrl-C, or when whoever asked for it has gone."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from bolster.errors import EngineError, Stopped

__all__ = ["INTERVAL", "Stopped", "abandoned", "supervised", "watching"]

T = TypeVar("T")
INTERVAL = 0.05  # seconds
_IDLE_TURNS = 100  # after which the watcher ends, until it is needed again

# Its thread is kept, since the engine takes over a millisecond to warm to a new one.
_FOR_MAIN = ThreadPoolExecutor(1, "bolster-query")

# Tells whether whoever asked has gone, so that the query may be stopped.
abandoned: ContextVar[Callable[[], bool] | None] = ContextVar("abandoned", default=None)


@dataclass(eq=False)
class _Watched:
    interrupt: Callable[[], None]
    seconds: float | None
    is_abandoned: Callable[[], bool] | None
    start: float
    reason: EngineError | None = None

    def check(self) -> None:
        if self.seconds and time.monotonic() - self.start > self.seconds:
            self.reason = self.reason or EngineError.timed_out(self.seconds)
        elif self.is_abandoned and self.is_abandoned():
            self.reason = Stopped("The client left before the answer was ready")
        if self.reason:  # at each turn, as the engine forgets an interrupt between statements
            with suppress(Exception):  # the watcher must outlive a connection that has broken
                self.interrupt()


class _Watcher:
    """One thread looks at all queries now and then, so that each can stay on its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watched: set[_Watched] = set()
        self._thread: threading.Thread | None = None
        self._idle = 0

    def add(self, watched: _Watched) -> None:
        with self._lock:
            self._watched.add(watched)
            self._idle = 0
            if self._thread is None or not self._thread.is_alive():  # as after a fork
                self._thread = threading.Thread(target=self._run, name="bolster-watch", daemon=True)
                self._thread.start()

    def remove(self, watched: _Watched) -> None:
        with self._lock:
            self._watched.discard(watched)

    def _run(self) -> None:
        while True:
            time.sleep(INTERVAL)
            with self._lock:
                for watched in self._watched:
                    watched.check()
                self._idle = 0 if self._watched else self._idle + 1
                if self._idle > _IDLE_TURNS:
                    self._thread = None
                    return


_WATCHER = _Watcher()


@contextmanager
def watching(interrupt: Callable[[], None], seconds: float | None) -> Iterator[None]:
    """`interrupt` must be quick. After it, the block raises why, however else it ends."""
    watched = _Watched(interrupt, seconds, abandoned.get(), time.monotonic())
    if seconds or watched.is_abandoned:
        _WATCHER.add(watched)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if watched.reason is None:
            raise
    finally:
        _WATCHER.remove(watched)
    if watched.reason:
        raise watched.reason


def supervised(work: Callable[[], T], interrupt: Callable[[], None], seconds: float | None) -> T:
    with watching(interrupt, seconds):
        is_main = threading.current_thread() is threading.main_thread()
        return _off_main(work, interrupt) if is_main else work()


def _off_main(work: Callable[[], T], interrupt: Callable[[], None]) -> T:
    """The main thread gets Ctrl-C, which it would not notice while it waits for a batch."""
    running = _FOR_MAIN.submit(work)
    try:
        while not wait([running], INTERVAL).done:
            pass
    finally:
        while not running.done():
            interrupt()
            wait([running], INTERVAL)
    return running.result()
