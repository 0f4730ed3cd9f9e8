"""Progress on stderr, shown only once work has gone on long enough to need it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from bolster.errors import printable

_FIRST_AFTER = 1.0  # seconds
_SPINNER = "|/-\\"


class Display:
    def __init__(self) -> None:
        self._text = "Working"
        self._is_terminal = sys.stderr.isatty()
        self._lock = threading.Lock()

    def update(self, label: str, done: int, total: int) -> None:
        self._text = f"{label}: {done:,} of {total:,} files" if total > 1 else label

    def warn(self, message: str) -> None:
        self._write(f"Warning: {printable(message)}\n")

    def _write(self, text: str) -> None:
        with self._lock:
            sys.stderr.write(("\r\x1b[K" if self._is_terminal else "") + text)
            sys.stderr.flush()

    @contextmanager
    def running(self) -> Iterator[None]:
        """A terminal gets one line that is redrawn; a log gets a line every few seconds."""
        finished = threading.Event()

        def show() -> None:
            pause, turn = _FIRST_AFTER if self._is_terminal else 3.0, 0
            while not finished.wait(pause):
                turn += 1
                self._write(
                    f"{_SPINNER[turn % 4]} {self._text}" if self._is_terminal else f"{self._text}\n"
                )
                pause = 0.1 if self._is_terminal else 5.0
            if turn:
                self._write("")

        thread = threading.Thread(target=show, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
