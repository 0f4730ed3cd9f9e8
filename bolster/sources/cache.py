"""The disposable cache of what was learnt from each version of each file."""

import hashlib
import json
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bolster.sources.files import current_stamp

# Raised whenever staging would give another result, so that nothing staged before is used.
STAGING_VERSION = 8


def digest(*parts: object) -> str:
    return lasting_digest(STAGING_VERSION, *parts)


def lasting_digest(*parts: object) -> str:
    """For what the catalogue remembers, and must find again after an upgrade."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:24]


def write_atomically(path: Path, text: str, mode: int = 0o666) -> None:
    with replacing(path) as draft:
        draft.touch(mode)
        draft.write_text(text, encoding="utf-8", newline="")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place only if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Cache:
    """A folder for each wrapper. Each entry's name starts with a key for the version of a file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, wrapper: str, name: str) -> Path:
        return self._folder / wrapper / name

    def remember(
        self, wrapper: str, name: str, compute: Callable[[], Any], product: Path | None = None
    ) -> Any:
        """An entry counts only while it, and the file that `compute` made, are as they were."""
        path = self.path(wrapper, f"{name}.json")

        def seal(text: str) -> str:
            return digest(text, product and current_stamp(product))

        with suppress(OSError, ValueError):
            sealed, text = path.read_text(encoding="utf-8").split("\n")
            if sealed == seal(text):
                return json.loads(text)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(compute())
        write_atomically(path, f"{seal(text)}\n{text}")
        return json.loads(text)

    def keep_only(self, wrapper: str, keys: Collection[str], grace: float = 0) -> None:
        """Entries under `grace` seconds old stay too, since another process may be reading them."""
        for path in (self._folder / wrapper).glob("[!.]*"):
            with suppress(OSError):
                is_unused = path.name.partition(".")[0] not in keys
                if is_unused and not (grace and time.time() - path.stat().st_mtime < grace):
                    path.unlink()

    def discard(self, wrapper: str) -> None:
        shutil.rmtree(self._folder / wrapper, ignore_errors=True)
