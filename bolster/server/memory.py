"""Keeping freed memory for the next request, and giving it back now and then."""

import ctypes
import gc
import time
from contextlib import suppress

from bolster.scheduler import Loop

_INTERVAL = 10  # seconds
_REST = 200  # times a pass's own work, at least, before the next
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these parameters
_LARGEST, _SPARE = 2**25, 2**24  # bytes: of a buffer that is reused; that each thread may keep


def tidying() -> Loop:
    """Between its passes, buffers are reused. Touching new pages costs more than filling them."""
    _ask_glibc("mallopt", _MMAP_THRESHOLD, _LARGEST)
    _ask_glibc("mallopt", _TRIM_THRESHOLD, _SPARE)
    return Loop("memory", _tidy, _INTERVAL)


def _tidy() -> float:
    start = time.thread_time()
    gc.collect()  # an old release's plans are in cycles, which the collector seldom comes to
    _ask_glibc("malloc_trim", 0)  # it keeps what a thread has freed for that thread
    return max(_INTERVAL, _REST * (time.thread_time() - start))


def _ask_glibc(function: str, *arguments: int) -> None:
    with suppress(OSError, AttributeError, TypeError):
        getattr(ctypes.CDLL(None), function)(*arguments)
