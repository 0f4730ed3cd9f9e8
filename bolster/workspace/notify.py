"""Knowing that no file in some folders has changed, without looking at each one.

Linux queues an inotify event before the write that causes it returns, so an empty queue is proof.
Libraries that deliver events on a thread, a moment later, could not give that.
"""

import ctypes
import os
import sys
import weakref
from contextlib import suppress

# Modify, attributes, close after writing, moves, create, delete; of a file or within a folder.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
# On others, such as NFS or a virtual machine's shared folder, a write may pass this kernel by.
_LOCAL = frozenset("btrfs ext2 ext3 ext4 f2fs overlay tmpfs xfs zfs".split())


class Notifier:
    """Raises OSError where there is no inotify, or none to spare."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise OSError("inotify is Linux's")
        self._libc, self._process = ctypes.CDLL(None), os.getpid()
        self._queue: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._queue < 0:
            raise OSError("inotify has no instance to spare")
        weakref.finalize(self, os.close, self._queue).atexit = False
        with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
            rows = [(line.split()[2], line.partition(" - ")[2].split()[0]) for line in mounts]
        self._local = {device for device, kind in rows if kind in _LOCAL}

    def watch(self, path: str) -> bool:
        """Whether every change to it will now be told. A link may be led elsewhere unseen."""
        try:
            device = os.stat(path).st_dev
        except OSError:
            return False
        return (
            f"{os.major(device)}:{os.minor(device)}" in self._local
            and not os.path.islink(path)
            and self._libc.inotify_add_watch(self._queue, os.fsencode(path), _CHANGES) >= 0
        )

    def is_quiet(self) -> bool:
        """Whether nothing has happened since the last call."""
        if os.getpid() != self._process:  # after a fork, the events are the parent's to read
            return False
        quiet = True
        with suppress(BlockingIOError):
            while os.read(self._queue, 2**16):
                quiet = False
        return quiet
