"""Giving way to queries."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

_LULL = 0.02  # seconds without a query
_REST = 3  # times the work since the last pause, at most: steady traffic must not starve tuning


class Cancelled(Exception):
    """The server is stopping."""


@dataclass
class Pace:
    """By default it never waits, as when a person asked for the cycle."""

    is_busy: Callable[[], bool] = lambda: False  # whether a query runs, or ran since the last call
    is_background: Callable[[], bool] = lambda: False  # whether nobody waits for the cycle
    stopping: threading.Event = field(default_factory=threading.Event)
    _resumed: float = field(default_factory=time.monotonic, init=False)

    def pause(self) -> None:
        """Called between steps. Waits for a lull in the queries."""
        now = time.monotonic()
        if self.stopping.is_set():
            raise Cancelled
        if now - self._resumed < _LULL / 4:
            return
        deadline = now + _REST * (now - self._resumed)
        while self.is_busy() and time.monotonic() < deadline:
            if self.stopping.wait(_LULL):
                raise Cancelled
        self._resumed = time.monotonic()
