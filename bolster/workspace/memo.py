"""What one process has worked out from a project's files, for the next to start from.

An entry may be deleted at any time. It counts only for the same files, the same code, and the same
copy of the state folder: the key has inodes and change times, which no clone or archive brings
along. Even then, reading one can make nothing but Bolster's plain values.
"""

import dataclasses
import hashlib
import io
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from bolster.sources.cache import replacing
from bolster.sources.files import current_stamp

_CODE = ("", "catalog", "model", "sparql", "sql")  # that decides what files declare


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("bolster.model."):
            found = vars(import_module(module)).get(name)
            is_own = isinstance(found, type) and found.__module__ == module
            if is_own and (dataclasses.is_dataclass(found) or hasattr(found, "model_fields")):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a plain value")


@cache
def _code() -> object:
    folders = (os.path.join(os.path.dirname(os.path.dirname(__file__)), part) for part in _CODE)
    paths = sorted(f"{each}/{name}" for each in folders for name in os.listdir(each))
    return sys.version, [current_stamp(path) for path in paths if path.endswith(".py")]


class Memo:
    def __init__(self, state: Path) -> None:
        self._folder, self._marker = state / "memo", state / "format"

    def _seal(self, key: object, data: bytes) -> bytes:
        held = repr((_code(), str(self._folder), current_stamp(self._marker), key))
        return hashlib.sha256(held.encode(errors="replace") + data).digest()

    def recall(self, name: str, key: object) -> Any:
        """None if nothing was kept for this key."""
        with suppress(OSError, pickle.UnpicklingError):
            kept = (self._folder / name).read_bytes()
            if kept[:32] == self._seal(key, kept[32:]):
                return _Reader(io.BytesIO(kept[32:])).load()
        return None

    def keep(self, name: str, key: object, value: object) -> None:
        with suppress(OSError, RecursionError):
            data = pickle.dumps(value, protocol=5)
            self._folder.mkdir(exist_ok=True)
            with replacing(self._folder / name) as draft:
                draft.write_bytes(self._seal(key, data) + data)
