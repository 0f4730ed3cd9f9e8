"""The loops that a server runs beside its queries."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("bolster")
_PATIENCE = 5  # seconds that a stopping server waits for a pass to end


class Loop:
    """Calls `work` every `interval` seconds, or sooner when woken. Passes never overlap.

    `work` may return the seconds until its next pass.
    """

    def __init__(self, name: str, work: Callable[[], float | None], interval: float) -> None:
        self.name, self._work, self._interval = name, work, interval
        self._woken = threading.Event()
        self.stopping = threading.Event()  # a long pass should look at it

    def wake(self) -> None:
        self._woken.set()

    def run(self) -> None:
        while not self.stopping.is_set():
            self._woken.clear()
            try:
                pause = self._work()
            except Exception:
                log.exception("The %s loop failed, and will try again", self.name)
                pause = None
            if not self.stopping.is_set():
                self._woken.wait(self._interval if pause is None else pause)


@contextmanager
def running(loops: Iterable[Loop]) -> Iterator[None]:
    """Each loop has its own thread, so that a slow one delays no other."""
    threads = {
        loop: threading.Thread(target=loop.run, name=f"bolster-{loop.name}", daemon=True)
        for loop in loops
    }
    for thread in threads.values():
        thread.start()
    try:
        yield
    finally:
        for loop in threads:
            loop.stopping.set()
            loop.wake()
        for thread in threads.values():
            thread.join(_PATIENCE)
