"""The wall clock of this process, so that no test sleeps while events wait for earlier ones."""

import time


class Clock:
    def __init__(self, monkeypatch):
        self._real, self._skipped, self.waits = time.time_ns, 0, []
        monkeypatch.setattr(time, "time_ns", lambda: self._real() + self._skipped)
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
        monkeypatch.setattr("bolster.workspace.rule_calls.sleep", self._sleep)

    def _sleep(self, seconds):
        self.waits.append(seconds)
        self.skip(seconds + 0.001)

    def skip(self, seconds):
        self._skipped += round(seconds * 1e9)

    def stop(self):
        """From now on it goes on only by skips."""
        stopped = self._real()
        self._real = lambda: stopped
