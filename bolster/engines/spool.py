"""Where answers wait until they are complete and sent."""

import io
import os
import tempfile
import threading
import weakref
from pathlib import Path
from typing import IO, Any

from bolster.errors import Exhausted

_IN_MEMORY = 8 * 2**20  # bytes of one answer


class Spools:
    """Together they take no more of the disk than `limit` bytes."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = str(folder), limit
        self._sizes: weakref.WeakKeyDictionary[_Spool, int] = weakref.WeakKeyDictionary()
        self._lock = threading.RLock()

    def new(self) -> IO[bytes]:
        return _Spool(self)

    @property
    def used(self) -> int:
        with self._lock:
            return sum(size for spool, size in self._sizes.items() if not spool.closed)

    def claim(self, spool: "_Spool", size: int) -> None:
        with self._lock:
            self._sizes[spool] = size
            if self.used > self.limit:
                del self._sizes[spool]  # so that one answer fails, and not all that are growing
                raise self.exhausted()

    def exhausted(self) -> Exhausted:
        cause = f"The answers in progress need more than {self.limit:,} bytes of disk"
        return Exhausted(cause, "Ask for less, or raise engine.spool_limit in bolster.toml.")


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    def __init__(self, spools: Spools) -> None:
        super().__init__(_IN_MEMORY, dir=spools.folder)
        self._spools = spools

    def write(self, data: Any) -> int:
        if (size := self.tell() + len(data)) > _IN_MEMORY:
            self._spools.claim(self, size)
        return super().write(data)

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self.write(line)

    def rollover(self) -> None:
        if isinstance(self._file, io.BytesIO):
            os.makedirs(self._spools.folder, exist_ok=True)
        super().rollover()
