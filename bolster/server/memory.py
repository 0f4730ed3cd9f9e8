"""Giving back the memory of past releases and of busy spells."""

import ctypes
import gc
import time
from contextlib import suppress

from bolster.scheduler import Loop

_INTERVAL = 10  # seconds
_REST = 200  # times a pass's own work, at least, before the next


def tidying() -> Loop:
    return Loop("memory", _tidy, _INTERVAL)


def _tidy() -> float:
    start = time.thread_time()
    gc.collect()  # an old release's plans are in cycles, which the collector seldom comes to
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)  # glibc keeps what a thread has freed for that thread
    return max(_INTERVAL, _REST * (time.thread_time() - start))
