"""Finding the files that a mapping names."""

import glob
import os
import re
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from bolster.errors import InvalidInput, SourceError, did_you_mean
from bolster.model.formats import ARCHIVE, RDF_FORMATS, format_by_name
from bolster.sources.archives import members

_TEXT = (".csv", ".txt", ".tsv")
_NO_TABLES = (None, ARCHIVE, *RDF_FORMATS)
_COMPRESSED = r"\.(gz|bz2|xz)$"


class Files:
    def __init__(self, root: Path, beside: Path, data: Path | None) -> None:
        """Without `data`, paths are taken from the folder `beside` the mapping."""
        if data is not None and not data.exists():
            raise InvalidInput(f"There is no {data}", "Give --data a folder or a zip.")
        self._root, self._beside, self._data = root, beside.resolve(), data and data.resolve()

    @property
    def is_given(self) -> bool:
        return self._data is not None

    def find(self, written: str) -> dict[str, Any]:
        """The keys of `read` that lead to it."""
        if self._data is None and re.match("(https?|s3)://", written):
            return {"url": _plain(written)}
        name = written.removeprefix("file://").replace("\\", "/")
        found = self._search(name) if self._data else self._beside / name
        if self._data is None and not os.path.isfile(found):
            raise InvalidInput(f"there is no file {written}", "Name its folder with --data.")
        inside = found.is_relative_to(self._root)
        path = Path(os.path.relpath(found, self._root / "wrappers")) if inside else found
        return {"path": glob.escape(_plain(path.as_posix()))}

    @cached_property
    def _all(self) -> list[Path]:
        assert self._data is not None
        files = [self._data] if self._data.is_file() else []
        for folder, below, names in os.walk(self._data):
            below[:] = (name for name in below if name[0] != ".")
            files += (Path(folder, name) for name in names if name[0] != ".")
        packed = (path for path in files if path.suffix.lower() == ".zip")
        return sorted([*files, *(each for path in packed for each in _members(path))])

    def _search(self, name: str) -> Path:
        fits = [(fit, path) for path in self._all if (fit := _fit(PurePosixPath(name), path))]
        if not fits:
            names = [path.name for path in self._all]
            remedy = did_you_mean(PurePosixPath(name).name, names, "Check --data.")
            raise InvalidInput(f"{self._data} has no file like {name}", remedy)
        best = [path for fit, path in fits if fit == max(fits)[0]]
        if len(best) > 1:
            cause = f"{name} may be {' or '.join(map(str, best[:3]))}"
            raise InvalidInput(cause, "Give --data a folder or zip that holds only one.")
        return best[0]


def _members(archive: Path) -> list[Path]:
    try:
        return [archive / name for name in members(str(archive))]
    except SourceError as error:
        raise InvalidInput(f"{archive}: {error.cause}", "Repair it, or move it away.") from error


def _fit(wanted: PurePosixPath, path: Path) -> tuple[int, int] | None:
    """How well the names agree, and then how many of the folders above them do."""
    name, other = wanted.name.lower(), re.sub(_COMPRESSED, "", path.name.lower())
    stem, suffix = os.path.splitext(other)
    tests = (
        stem == name and format_by_name(other) not in _NO_TABLES,  # a table's name has no suffix
        suffix in _TEXT and name in (stem + each for each in _TEXT),
        name in (other, path.name.lower()),
        wanted.name == path.name,
    )
    if not any(tests):
        return None
    folders = [list(reversed(each.parts[:-1])) for each in (wanted, path)]
    shared = next((i for i, (a, b) in enumerate(zip(*folders, strict=False)) if a != b), None)
    rank = max(i for i, holds in enumerate(tests) if holds)
    return rank, min(map(len, folders)) if shared is None else shared


def _plain(location: str) -> str:
    if "${" in location:
        cause = f"'{location}' would be read as naming an environment variable"
        raise InvalidInput(cause, "Rename it.")
    return location
