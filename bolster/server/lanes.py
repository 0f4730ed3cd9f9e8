"""Taking turns: so many requests run, so many wait in order, and the rest are refused."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable

from bolster.errors import Busy

_GLANCE = 0.1  # seconds between a waiter's looks at whether it is still wanted


class Lane:
    """After `overtaken_after` seconds, one that runs no longer holds up those behind it."""

    def __init__(
        self, name: str, width: int, waiting: int, wait: float, overtaken_after: float = math.inf
    ) -> None:
        self.name, self._width, self._most = name, width, width + waiting
        self._wait, self._overtaken_after = wait, overtaken_after
        self.running: dict[object, float] = {}  # since when, oldest first
        self.waiting: deque[tuple[object, threading.Event]] = deque()
        self._lock = threading.Lock()

    def try_enter(self, who: object) -> bool:
        with self._lock:
            if is_free := not self.waiting and self._has_room():
                self.running[who] = time.monotonic()
            return is_free

    def enter(self, who: object, check: Callable[[], None]) -> None:
        """`check` raises if the wait has lost its point. The caller must `leave` in any case."""
        if self.try_enter(who):
            return
        with self._lock:
            if len(self.running) + len(self.waiting) >= self._most:
                raise self._busy()
            self.waiting.append((who, turn := threading.Event()))
            self._advance()
        until = time.monotonic() + self._wait
        while not turn.wait(_GLANCE):
            check()
            if time.monotonic() > until:
                raise self._busy()
            with self._lock:
                self._advance()

    def leave(self, who: object) -> None:
        with self._lock:
            if self.running.pop(who, None) is None:
                self.waiting = deque(each for each in self.waiting if each[0] is not who)
            if self.waiting:
                self._advance()

    def _has_room(self) -> bool:
        if len(self.running) < self._width:
            return True
        since = list(self.running.values())[-self._width]
        is_old = time.monotonic() - since > self._overtaken_after
        return is_old and len(self.running) < self._most

    def _advance(self) -> None:
        while self.waiting and self._has_room():
            who, turn = self.waiting.popleft()
            self.running[who] = time.monotonic()
            turn.set()

    def _busy(self) -> Busy:
        counts = f"{len(self.running)} run and {len(self.waiting)} wait"
        return Busy(f"There are too many {self.name} requests: {counts}", "Try again shortly.")
