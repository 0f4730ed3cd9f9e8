"""Changing several of a project's files at once: all of them or none, even under a kill.

The caller holds the folder's lock, and calls `recover` before it lists the files.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from bolster.sources.cache import replacing
from bolster.sources.files import STATE_FOLDER

_JOURNAL = f"{STATE_FOLDER}/journal.json"
_KEEP_BYTES = "surrogateescape"  # a file that is being replaced need not be UTF-8


def replace_files(root: Path, files: Mapping[str, str | None]) -> None:
    """None removes a file. When this returns, the change is on disk."""
    recover(root)
    steps = {path: (_read(root / path), text) for path, text in files.items()}
    if len(steps) > 1:
        write_durably(root / _JOURNAL, json.dumps(steps))
    try:
        for path, (_, new) in steps.items():
            write_durably(root / path, new)
    except BaseException:
        for path, (old, _) in steps.items():
            if _read(root / path) != old:
                write_durably(root / path, old)
        write_durably(root / _JOURNAL, None)
        raise
    write_durably(root / _JOURNAL, None)


def recover(root: Path) -> None:
    """Finishes the change of a process that was killed. A file edited since is left as it is."""
    if os.path.exists(f"{root}/{_JOURNAL}"):
        for path, (old, new) in json.loads((root / _JOURNAL).read_bytes()).items():
            if _read(root / path) == old:
                write_durably(root / path, new)
        write_durably(root / _JOURNAL, None)


def _read(path: Path) -> str | None:
    return path.read_bytes().decode(errors=_KEEP_BYTES) if path.exists() else None


def write_durably(path: Path, text: str | None, mode: int = 0o666) -> None:
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.touch(mode)
            with draft.open("wb") as out:
                out.write(text.encode(errors=_KEEP_BYTES))
                out.flush()
                os.fsync(out.fileno())
    elif os.path.lexists(path):
        path.unlink()
    else:
        return
    flush_name(path)


def flush_name(path: Path) -> None:
    """The name is in the folder, which is a file of its own."""
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
